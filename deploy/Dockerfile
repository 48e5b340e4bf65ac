# From the root of the repository: docker build -f deploy/Dockerfile -t raysched .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN make dist PLATFORMS=$TARGETOS-$TARGETARCH && mv dist/raysched-* /raysched && mkdir /state

FROM scratch
COPY --from=build /raysched /usr/bin/raysched
COPY --from=build --chown=65532:65532 /state /var/lib/raysched
USER 65532:65532
# The daemon refuses these addresses until it is given a token or TLS.
ENV RAYSCHED_LISTEN=0.0.0.0:6379 RAYSCHED_HTTP=0.0.0.0:6380 RAYSCHED_DATA_DIR=/var/lib/raysched/data
VOLUME /var/lib/raysched
EXPOSE 6379 6380
ENTRYPOINT ["/usr/bin/raysched"]
CMD ["serve"]
