# One target for each image: operator (the default), storage, sklearn, xgboost, pytorch, tensorflow.
#
#   docker build --target sklearn --tag tidegate-sklearn:0.1.0 .
#
# The base needs Python 3.11 or later with venv, CA certificates, /bin/sh and grep.
# For a private package index add `--secret id=pip,src=pip.conf`. For its CA add
# `--secret id=ca,src=ca.pem`, and put `cert = /run/secrets/ca` in that pip.conf.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS dependencies
# The images get /opt/tidegate alone, so neither pip nor the build tools ship.
RUN python3 -m venv /opt/build && python3 -m venv --without-pip /opt/tidegate
ENV PATH=/opt/build/bin:$PATH \
    PIP_CONFIG_FILE=/run/secrets/pip \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_NO_CACHE_DIR=1 \
    PIP_NO_DEPS=1 \
    PIP_ONLY_BINARY=:all:
# With this set, bytecode is checked by hash, so it stays valid if a copy changes file times.
ENV SOURCE_DATE_EPOCH=315532800
COPY requirements/images /requirements
RUN --mount=type=secret,id=pip --mount=type=secret,id=ca \
    pip install -r /requirements/build.txt && \
    pip --python /opt/tidegate install -r /requirements/operator.txt

# Apart from the dependencies, so that a change of source rebuilds only this small layer.
FROM dependencies AS package
WORKDIR /source
COPY LICENSE README.md pyproject.toml ./
COPY manifests manifests
COPY controller controller
RUN hatchling build --target wheel && \
    pip --python /opt/tidegate install --root /package dist/*.whl

FROM ${BASE_IMAGE} AS runtime
# Slim bases ship no bytecode, and a read-only container would compile it again at every start.
RUN python3 -m compileall -q -x '/(tests?|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" && \
    echo 'tidegate:x:65532:65532::/tmp:/usr/sbin/nologin' >> /etc/passwd && \
    echo 'tidegate:x:65532:' >> /etc/group && \
    echo 'model:x:1000:0::/tmp:/usr/sbin/nologin' >> /etc/passwd
ENV PATH=/opt/tidegate/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["tidegate"]

# Every container of a model's pod has this user, who often owns the files on a claim too.
FROM runtime AS model-runtime
# For a user that the platform assigns, who has no home in /etc/passwd.
ENV HOME=/tmp
USER 1000:0

FROM dependencies AS storage-dependencies
RUN --mount=type=secret,id=pip --mount=type=secret,id=ca \
    pip --python /opt/tidegate install -r /requirements/storage.txt

FROM model-runtime AS storage
COPY --from=storage-dependencies /opt/tidegate /opt/tidegate
COPY --from=package /package/opt/tidegate /opt/tidegate

FROM dependencies AS sklearn-dependencies
RUN --mount=type=secret,id=pip --mount=type=secret,id=ca \
    pip --python /opt/tidegate install -r /requirements/sklearn.txt

FROM model-runtime AS sklearn
COPY --from=sklearn-dependencies /opt/tidegate /opt/tidegate
COPY --from=package /package/opt/tidegate /opt/tidegate

FROM dependencies AS xgboost-dependencies
RUN --mount=type=secret,id=pip --mount=type=secret,id=ca \
    pip --python /opt/tidegate install -r /requirements/xgboost.txt

FROM model-runtime AS xgboost
COPY --from=xgboost-dependencies /opt/tidegate /opt/tidegate
COPY --from=package /package/opt/tidegate /opt/tidegate

FROM dependencies AS pytorch-dependencies
RUN --mount=type=secret,id=pip --mount=type=secret,id=ca \
    pip --python /opt/tidegate install -r /requirements/pytorch.txt

FROM model-runtime AS pytorch
# GKE mounts the GPU driver there, and leaves it to the image to look. NVIDIA's container runtime
# mounts only the parts of the driver that the image asks for.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=pytorch-dependencies /opt/tidegate /opt/tidegate
COPY --from=package /package/opt/tidegate /opt/tidegate

FROM dependencies AS tensorflow-dependencies
RUN --mount=type=secret,id=pip --mount=type=secret,id=ca \
    pip --python /opt/tidegate install -r /requirements/tensorflow.txt

FROM model-runtime AS tensorflow
COPY --from=tensorflow-dependencies /opt/tidegate /opt/tidegate
COPY --from=package /package/opt/tidegate /opt/tidegate

# The controller, the router, and the startup waiter, which is a shell loop around grep.
FROM runtime AS operator
COPY --from=dependencies /opt/tidegate /opt/tidegate
COPY --from=package /package/opt/tidegate /opt/tidegate
