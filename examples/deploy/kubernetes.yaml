# A worker that follows PostgreSQL into Delta tables in a bucket. docs/how-to/deploy.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stagemerge
data:
  stagemerge.yaml: |
    source:
      database: { url: "${DATABASE_URL}", capture: true }
    stage: { url: "${BUCKET_URL}/stage" }
    lake: "${BUCKET_URL}/lake"
    monitor: { port: 9464 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stagemerge
spec:
  replicas: 1
  # An upgrade needs the old workers gone before a new one starts.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: stagemerge }
  template:
    metadata:
      labels: { app: stagemerge }
    spec:
      terminationGracePeriodSeconds: 20
      securityContext: { runAsNonRoot: true, runAsUser: 1000 }
      containers:
        - name: worker
          image: registry.example.com/stagemerge:0.1.0
          args: [run, --config, /etc/stagemerge/stagemerge.yaml]
          envFrom:
            - secretRef: { name: stagemerge }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false }
          volumeMounts:
            - { name: settings, mountPath: /etc/stagemerge, readOnly: true }
            - { name: cache, mountPath: /tmp }
          # The status page has no login, so it stays on the pod's loopback, where only a command can reach it.
          livenessProbe:
            exec:
              command:
                [node, -e, "fetch('http://127.0.0.1:9464/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
          readinessProbe:
            exec:
              command:
                [node, -e, "fetch('http://127.0.0.1:9464/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
            timeoutSeconds: 10
      volumes:
        - { name: settings, configMap: { name: stagemerge } }
        - { name: cache, emptyDir: {} }
