# Builds, saves the result in the gate, asks, and ends. No runner is held while people decide.
name: Build and ask

on:
  push:
    branches: [main]

permissions:
  contents: read
  actions: write

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci && npm run build

      - name: Pause for approval
        env:
          HOLDPOINT_URL: ${{ vars.HOLDPOINT_URL }}
          HOLDPOINT_TOKEN: ${{ secrets.HOLDPOINT_TOKEN }}
          GH_TOKEN: ${{ github.token }}
        run: |
          code=0
          id=$(npx --no holdpoint pause deploy "{\"commit\":\"$GITHUB_SHA\"}" \
            --user "$GITHUB_ACTOR" --key "deploy-$GITHUB_RUN_ID" \
            --workspace . --exclude .git --exclude node_modules) || code=$?
          case $code in
            0) gh workflow run deploy.yml --field "action=$id" ;;
            3) echo "Once $id is approved, run the workflow Deploy with that id." >> "$GITHUB_STEP_SUMMARY" ;;
            *) exit "$code" ;;
          esac
