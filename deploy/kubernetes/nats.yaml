apiVersion: apps/v1
kind: StatefulSet
metadata: { name: nats }
spec:
  serviceName: nats
  replicas: 3
  # No node is healthy until a majority is up.
  podManagementPolicy: Parallel
  # Time for a node to catch up before the next one is restarted.
  minReadySeconds: 30
  selector: { matchLabels: { app: nats } }
  template:
    metadata: { labels: { app: nats } }
    spec:
      terminationGracePeriodSeconds: 60
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - { topologyKey: kubernetes.io/hostname, labelSelector: { matchLabels: { app: nats } } }
      containers:
        - name: nats
          image: nats:2.10-alpine
          command: [nats-server, -c, /etc/nats/$(POD_NAME).conf]
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          ports:
            - { name: client, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          startupProbe: { httpGet: { path: /healthz, port: monitor }, timeoutSeconds: 5, failureThreshold: 90 }
          readinessProbe: { httpGet: { path: '/healthz?js-server-only=true', port: monitor }, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: '/healthz?js-enabled-only=true', port: monitor }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          volumeMounts:
            - { name: store, mountPath: /var/lib/nats }
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: tls, mountPath: /etc/nats-tls, readOnly: true }
      volumes:
        - { name: config, secret: { secretName: nats-config, defaultMode: 0440 } }
        - { name: tls, secret: { secretName: nats-tls, defaultMode: 0440 } }
  volumeClaimTemplates:
    - metadata: { name: store }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 50Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: nats }
spec:
  clusterIP: None
  # The nodes must find one another before any of them is ready.
  publishNotReadyAddresses: true
  selector: { app: nats }
  ports:
    - { name: client, port: 4222 }
    - { name: routes, port: 6222 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: nats }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: nats } } }
---
# The monitoring port has no login, so it is left to the kubelet.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: nats }
spec:
  podSelector: { matchLabels: { app: nats } }
  ingress:
    - ports: [{ port: client }]
    - ports: [{ port: routes }]
      from: [{ podSelector: { matchLabels: { app: nats } } }]
