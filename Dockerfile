# An image for `halo serve`. docs/installing.md says how to run it.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --path halo-cli --locked --root /halo

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates tesseract-ocr \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /data --no-create-home halo \
 && install -d -o halo -g halo -m 700 /data \
 && install -d /programs
COPY --from=build /halo/bin/halo /usr/local/bin/halo
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV HALO_DATA_DIR=/data/halo HF_HOME=/data/huggingface
VOLUME /data
WORKDIR /programs
EXPOSE 8787
ENTRYPOINT ["halo"]
CMD ["serve", "/programs", "--host", "0.0.0.0"]
