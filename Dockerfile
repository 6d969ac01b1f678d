# docker build -t expweaver-cpu:0.1.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,id=expweaver-cpu,sharing=locked \
    cargo build --release --locked --package expweaver \
    && strip -o /expweaver target/release/expweaver

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home expweaver
COPY --from=build /expweaver /usr/local/bin/expweaver
COPY LICENSE /usr/share/doc/expweaver/
USER 10001:10001
WORKDIR /home/expweaver
ENTRYPOINT ["expweaver"]
