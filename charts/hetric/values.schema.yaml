# scripts/chart_schema.py joins this with schemas/network.schema.json to write values.schema.json.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
$defs:
  flag: {type: boolean}
  text: {type: string}
  texts: {type: array, items: {type: string}}
  textMap: {type: object, additionalProperties: {type: string}}
  mapping: {type: object}
  mappings: {type: array, items: {type: object}}
  word: {type: string, pattern: "^[a-z][a-z0-9]{0,10}$"}
  networks: {type: array, maxItems: 1024, items: {$ref: "#/$defs/NetworkFile"}}
  nodePort: {type: [integer, "null"], minimum: 1, maximum: 65535}
  address: {type: string, pattern: '^([\]\[A-Za-z0-9.:-]+:[0-9]+)?$'}
properties:
  global: {$ref: "#/$defs/mapping"}
  # A parent chart's condition.
  enabled: {$ref: "#/$defs/flag"}
  image:
    type: object
    additionalProperties: false
    properties:
      repository: {type: string, minLength: 1}
      tag: {$ref: "#/$defs/text"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
      pullSecrets: {$ref: "#/$defs/texts"}
  networks: {$ref: "#/$defs/networks"}
  shards:
    type: object
    propertyNames: {$ref: "#/$defs/word"}
    additionalProperties:
      type: [object, "null"]
      additionalProperties: false
      properties:
        networks: {$ref: "#/$defs/networks"}
        nodePort: {$ref: "#/$defs/nodePort"}
        clientAddress: {$ref: "#/$defs/address"}
        resources: {$ref: "#/$defs/mapping"}
        nodeSelector: {$ref: "#/$defs/textMap"}
  security:
    type: object
    additionalProperties: false
    required: [enabled]
    properties:
      enabled: {$ref: "#/$defs/flag"}
      existingSecret: {$ref: "#/$defs/text"}
      serverName: {$ref: "#/$defs/text"}
      dnsNames: {type: array, items: {type: string, pattern: '^(\*\.)?[A-Za-z0-9.-]+$'}}
      ipAddresses: {type: array, items: {anyOf: [{type: string, format: ipv4}, {type: string, format: ipv6}]}}
      stations:
        type: object
        propertyNames: {$ref: "#/$defs/word"}
        additionalProperties: {type: array, minItems: 1, items: {$ref: "#/$defs/NetworkFile/properties/name"}}
      metricsTokenKey: {type: string, pattern: '^([A-Za-z0-9][A-Za-z0-9._-]*)?$', not: {enum: [admin-token]}}
      openMetrics: {$ref: "#/$defs/flag"}
  server:
    type: object
    additionalProperties: false
    required: [checkpointSeconds, maxLearnerMib, logLevel]
    properties:
      checkpointSeconds: {type: number, minimum: 0.01, maximum: 86400}
      maxLearnerMib: {type: integer, minimum: 1, maximum: 1048576}
      logLevel: {enum: [info, warning, error]}
      extraArgs: {$ref: "#/$defs/texts"}
      extraEnv: {$ref: "#/$defs/mappings"}
  persistence:
    type: object
    additionalProperties: false
    required: [enabled, size]
    properties:
      enabled: {$ref: "#/$defs/flag"}
      size: {type: string, pattern: '^[0-9.]+[MGT]i?$'}
      storageClass: {type: [string, "null"]}
  resources: {$ref: "#/$defs/mapping"}
  external:
    type: object
    additionalProperties: false
    properties:
      enabled: {$ref: "#/$defs/flag"}
      type: {enum: [NodePort, LoadBalancer]}
      nodePort: {$ref: "#/$defs/nodePort"}
      trafficPolicy: {enum: [Cluster, Local]}
      sourceRanges: {$ref: "#/$defs/texts"}
      annotations: {$ref: "#/$defs/textMap"}
  networkPolicy:
    type: object
    additionalProperties: false
    properties:
      enabled: {$ref: "#/$defs/flag"}
      clients: {$ref: "#/$defs/mappings"}
      scrapers: {$ref: "#/$defs/mappings"}
  serviceMonitor:
    type: object
    additionalProperties: false
    properties:
      enabled: {$ref: "#/$defs/flag"}
      interval: {type: string, pattern: "^[1-9][0-9]*[sm]$"}
      labels: {$ref: "#/$defs/textMap"}
  prometheusRule:
    type: object
    additionalProperties: false
    properties:
      enabled: {$ref: "#/$defs/flag"}
      labels: {$ref: "#/$defs/textMap"}
      # `--set` passes a fraction as text.
      thresholds: {type: object, additionalProperties: {type: [number, string], minimum: 0, pattern: '^[0-9]*\.?[0-9]+$'}}
      disabled: {$ref: "#/$defs/texts"}
  dashboard:
    type: object
    additionalProperties: false
    properties:
      enabled: {$ref: "#/$defs/flag"}
      labels: {$ref: "#/$defs/textMap"}
      annotations: {$ref: "#/$defs/textMap"}
  emulators:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [name, scenario]
      properties:
        name: {$ref: "#/$defs/word"}
        scenario: {type: [string, object], pattern: "^[a-z][a-z0-9-]*$"}
        shard: {$ref: "#/$defs/word"}
        network: {$ref: "#/$defs/NetworkFile/properties/name"}
        policy: {$ref: "#/$defs/text"}
        slots: {type: integer, minimum: 1}
  clientAddress: {$ref: "#/$defs/address"}
  clientResources: {$ref: "#/$defs/mapping"}
  podSecurityContext: {$ref: "#/$defs/mapping"}
  podAnnotations: {$ref: "#/$defs/textMap"}
  podLabels: {$ref: "#/$defs/textMap"}
  priorityClassName: {$ref: "#/$defs/text"}
  nodeSelector: {$ref: "#/$defs/textMap"}
  tolerations: {$ref: "#/$defs/mappings"}
  affinity: {$ref: "#/$defs/mapping"}
  fullnameOverride: {type: string, pattern: "^([a-z]([a-z0-9-]{0,38}[a-z0-9])?)?$"}
