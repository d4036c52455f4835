FROM python:3.11-slim

COPY . /source
RUN python -m pip install --no-cache-dir --constraint /source/constraints.txt /source

RUN useradd --create-home --uid 1000 dualgap && install -d -o dualgap -g dualgap /data
USER dualgap
WORKDIR /home/dualgap
ENV DUALGAP_DATA_DIR=/data

# Compile now, so that no container has to.
RUN python -c "from solvers.fit import warm_up; warm_up()"

EXPOSE 8000
CMD ["dualgap", "serve", "--host", "0.0.0.0"]
