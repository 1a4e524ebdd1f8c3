# docker build -t busbar .
# docker build -t busbar-emulator --target emulator .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/busbar \
      -ldflags "-s -w -X github.com/busbar-mq/busbar/server.version=$VERSION" ./cmd/busbar \
 && mkdir /out/data

FROM scratch AS base
# Bridges check other brokers against these.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/busbar /usr/local/bin/busbar
COPY --from=build --chown=65532:65532 /out/data /data
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /data
EXPOSE 5672 5671 61613 5300
# The empty URL overrules a BUSBAR_URL, which may name another broker than this container's.
HEALTHCHECK --interval=10s --start-period=1m CMD ["busbar", "health", "--url="]
ENTRYPOINT ["busbar"]
CMD ["serve"]

# Takes the place of Microsoft's Service Bus emulator, with no command to add.
FROM base AS emulator
COPY packaging/emulator/Config.json /ServiceBus_Emulator/ConfigFiles/Config.json
ENV BUSBAR_EMULATOR=true
EXPOSE 80 443

FROM base AS broker
ENV BUSBAR_DATA=/data BUSBAR_LISTEN=:5672,:5671,:61613,:5300
VOLUME /data
