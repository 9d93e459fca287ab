# yaml-language-server: $schema=../../pipeline.schema.json
name: release
variables:
  TARGET: staging
steps:
  - name: build
    run: |
      mkdir out
      date > out/app.txt
      echo "BUILD=$(cksum < out/app.txt | cut -d' ' -f1)" >> "$HOLDPOINT_ENV"
  - name: test
    run: test -s out/app.txt && echo 'The build is not empty'
    timeout: 5m
  - name: sign-off
    approval:
      tool: release.deploy
      input: { target: '${TARGET}', build: '${BUILD}' }
  - name: deploy
    run: echo "Deploying build $BUILD, of $(cat out/app.txt), to $TARGET"
