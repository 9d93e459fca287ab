# Restores what was built and runs its deploy script, at most once, and only if the action is approved.
name: Deploy

on:
  workflow_dispatch:
    inputs:
      action:
        description: The id that "Build and ask" printed
        required: true
        type: string

permissions:
  contents: read

jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      # The checkout only supplies the holdpoint command. What is deployed comes from the checkpoint.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci

      - name: Resume
        env:
          HOLDPOINT_URL: ${{ vars.HOLDPOINT_URL }}
          HOLDPOINT_TOKEN: ${{ secrets.HOLDPOINT_TOKEN }}
          ACTION: ${{ inputs.action }}
        run: |
          code=0
          npx --no holdpoint resume --tool deploy -- "$ACTION" ./deploy.sh || code=$?
          case $code in
            3) echo "::error::It still waits for approval. Run this again once it is approved." ;;
            4) echo "::error::It was denied." ;;
            5) echo "::error::It has expired, was cancelled, or has already run." ;;
          esac
          exit "$code"
