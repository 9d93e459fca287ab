# See docs/containers.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: holdpoint

resources: [namespace.yaml, nats.yaml, services.yaml, migrate.yaml]

patches:
  - { path: every-service.yaml, target: { kind: Deployment } }
  - { path: confined.yaml, target: { kind: Deployment|StatefulSet|Job } }

images:
  - { name: holdpoint, newName: registry.example.com/holdpoint, newTag: 0.2.0 }

# Its name follows its contents, so a change restarts the services.
configMapGenerator:
  - { name: config, files: [holdpoint.config.ts] }
