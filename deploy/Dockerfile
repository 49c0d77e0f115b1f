# From the top of the repository: docker build -f deploy/Dockerfile -t footprint .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && deploy/image-root target/release /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin FD_WORK_DIR=/scratch
CMD ["footprint", "--help"]
