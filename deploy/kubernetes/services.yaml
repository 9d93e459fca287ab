# What differs between the services. The rest is in every-service.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: { name: gateway }
spec:
  selector: { matchLabels: { app: gateway } }
  template:
    metadata: { labels: { app: gateway } }
    spec:
      containers:
        - name: service
          args: [serve, gateway, --json, --host=0.0.0.0, --admin-host=0.0.0.0, --admin-port=9464]
          env:
            - { name: DATABASE_URL, valueFrom: { secretKeyRef: { name: database-reader, key: url } } }
          ports:
            - { name: http, containerPort: 7420 }
          # Requests still arrive until every proxy has heard that the pod is going.
          lifecycle: { preStop: { exec: { command: [sleep, '5'] } } }
      volumes:
        - { name: keys, secret: { secretName: gateway-keys, defaultMode: 0440 } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: gateway }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: gateway } } }
---
apiVersion: v1
kind: Service
metadata: { name: gateway }
spec:
  selector: { app: gateway }
  ports:
    - { name: http, port: 7420, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: policy }
spec:
  selector: { matchLabels: { app: policy } }
  template:
    metadata: { labels: { app: policy } }
    spec:
      containers:
        - name: service
          args: [serve, policy, --json, --admin-host=0.0.0.0, --admin-port=9464]
      volumes:
        - { name: keys, secret: { secretName: policy-keys, defaultMode: 0440 } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: policy }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: policy } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: approval-broker }
spec:
  selector: { matchLabels: { app: approval-broker } }
  template:
    metadata: { labels: { app: approval-broker } }
    spec:
      containers:
        - name: service
          args: [serve, approval-broker, --json, --admin-host=0.0.0.0, --admin-port=9464]
      volumes:
        - { name: keys, secret: { secretName: approval-broker-keys, defaultMode: 0440 } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: approval-broker }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: approval-broker } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: capability-executor }
spec:
  selector: { matchLabels: { app: capability-executor } }
  template:
    metadata: { labels: { app: capability-executor } }
    spec:
      containers:
        - name: service
          args: [serve, capability-executor, --json, --admin-host=0.0.0.0, --admin-port=9464]
      volumes:
        - { name: keys, secret: { secretName: capability-executor-keys, defaultMode: 0440 } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: capability-executor }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: capability-executor } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: action-ledger }
spec:
  selector: { matchLabels: { app: action-ledger } }
  template:
    metadata: { labels: { app: action-ledger } }
    spec:
      containers:
        - name: service
          args: [serve, action-ledger, --json, --admin-host=0.0.0.0, --admin-port=9464]
          env:
            - { name: DATABASE_URL, valueFrom: { secretKeyRef: { name: database-writer, key: url } } }
      volumes:
        - { name: keys, secret: { secretName: action-ledger-keys, defaultMode: 0440 } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: action-ledger }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: action-ledger } } }
