apiVersion: batch/v1
kind: Job
metadata: { name: migrate }
spec:
  # A Job cannot be changed, so it goes away, and the next `kubectl apply` runs a new one.
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: holdpoint
          args: [migrate]
          env:
            - { name: DATABASE_URL, valueFrom: { secretKeyRef: { name: database-writer, key: url } } }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
