# A patch with what the five services have in common.
apiVersion: apps/v1
kind: Deployment
metadata: { name: any }
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/part-of: holdpoint }
    spec:
      # Raise it if a hosted tool may run for longer.
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app.kubernetes.io/part-of: holdpoint } }
          matchLabelKeys: [app]
      containers:
        - name: service
          image: holdpoint
          env:
            - name: NATS_URL
              value: tls://nats-0.nats.holdpoint.svc.cluster.local,tls://nats-1.nats.holdpoint.svc.cluster.local,tls://nats-2.nats.holdpoint.svc.cluster.local
            - { name: HOLDPOINT_NATS_CA, value: /etc/nats-tls/ca.crt }
            - name: HOLDPOINT_METRICS_SECRET
              valueFrom: { secretKeyRef: { name: metrics, key: secret, optional: true } }
          ports:
            - { name: admin, containerPort: 9464 }
          startupProbe: { httpGet: { path: /healthz, port: admin }, periodSeconds: 2, failureThreshold: 60 }
          readinessProbe: { httpGet: { path: /readyz, port: admin }, periodSeconds: 2, timeoutSeconds: 2 }
          livenessProbe: { httpGet: { path: /healthz, port: admin }, timeoutSeconds: 5, failureThreshold: 6 }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: keys, mountPath: /var/lib/holdpoint/keys, readOnly: true }
            - { name: config, mountPath: /etc/holdpoint, readOnly: true }
            - { name: nats-ca, mountPath: /etc/nats-tls, readOnly: true }
      volumes:
        - { name: config, configMap: { name: config } }
        - { name: nats-ca, secret: { secretName: nats-tls, items: [{ key: ca.crt, path: ca.crt }] } }
