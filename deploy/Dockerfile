FROM node:26-bookworm-slim AS build
WORKDIR /opt/holdpoint
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:26-bookworm-slim
WORKDIR /opt/holdpoint
COPY --from=build /opt/holdpoint/package.json ./
COPY --from=build /opt/holdpoint/node_modules node_modules
COPY --from=build /opt/holdpoint/dist dist
# A new volume takes the owner of the folder that it is first mounted on.
RUN ln -s /opt/holdpoint/dist/services/cli/main.js /usr/local/bin/holdpoint \
 && install -d -o node -g node -m 700 /var/lib/holdpoint /var/lib/nats /var/lib/split \
 && cd /var/lib/split \
 && install -d -o node -g node -m 700 gateway policy approval-broker capability-executor action-ledger
# The user `node`, by number, since Kubernetes cannot tell from a name that it is not root.
USER 1000:1000
ENTRYPOINT ["holdpoint", "--config", "/etc/holdpoint/holdpoint.config.ts", "--data", "/var/lib/holdpoint"]
