# Any image with Python 3.15 or later, pip, venv, glibc and libstdc++.
ARG BASE=docker.io/library/python:3.15-slim

FROM ${BASE} AS base
# numba uses a cached kernel only on the processor model that it was compiled for, and a node is seldom the build
# machine. Generic code runs on all of them.
ENV NUMBA_CPU_NAME=generic \
    OPENBLAS_NUM_THREADS=1 \
    PYTHONUNBUFFERED=1

FROM base AS build
ARG EXTRAS=edgeric,srsran
COPY pyproject.toml README.md LICENSE /source/
COPY controller /source/controller
COPY emulator /source/emulator
RUN python3 -m venv --without-pip /opt/hetric \
    && python3 -m pip --python /opt/hetric/bin/python install --no-cache-dir "/source[${EXTRAS}]" \
    && cd /opt/hetric/lib/python3*/site-packages \
    && find matplotlib numba -type d -name tests -prune -exec rm -r {} +
# The emulator has kernels of its own, which short runs of both loops compile.
RUN export NUMBA_CACHE_DIR=/opt/hetric/kernels \
    && /opt/hetric/bin/python -c "import hetric; hetric.warm_up()" \
    && for scenario in light faulty-cell quiet pricing-paper; do \
        /opt/hetric/bin/hetric-emulator run "$scenario" --slots 200 || exit; \
    done
COPY docker/launch /opt/hetric/launch
RUN chmod 755 /opt/hetric/launch && chmod -R a+rX /opt/hetric

FROM base
LABEL org.opencontainers.image.title=hetric org.opencontainers.image.licenses=MIT
COPY --from=build /opt/hetric /opt/hetric
RUN ln -s /opt/hetric/launch /usr/local/bin/hetric \
    && ln -s /opt/hetric/launch /usr/local/bin/hetric-emulator \
    && install -d -o 65532 -g 0 -m 770 /var/lib/hetric
ENV HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/hetric-kernels \
    XDG_STATE_HOME=/var/lib/hetric
USER 65532:65532
WORKDIR /tmp
VOLUME ["/tmp", "/var/lib/hetric"]
EXPOSE 50051 9464
ENTRYPOINT ["hetric"]
CMD ["serve"]
