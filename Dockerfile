FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /muster ./cmd/muster

# Alpine, and not an empty image: a node needs a shell for its harnesses, and health checks use wget.
FROM alpine:3
# A new volume takes the owner of the directory that it is mounted on.
RUN adduser -D -u 10001 muster && install -d -o muster -g muster -m 700 /data /keys /keys/workspace /keys/node-1 /keys/node-2 /enrolment
COPY --from=build /muster /usr/local/bin/muster
USER muster
EXPOSE 7420
ENTRYPOINT ["muster"]
CMD ["serve", "--data", "/data", "--listen", "0.0.0.0:7420"]
