apiVersion: apps/v1
kind: Deployment
metadata:
  name: support
spec:
  replicas: 2
  selector:
    matchLabels: {app: support}
  template:
    metadata:
      labels: {app: support}
    spec:
      # The service stops first, and the recorder may then take 29 seconds.
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 10001
      initContainers:
        # A sidecar of this kind starts before the service, and is stopped after it.
        - name: wiretape
          image: wiretape  # Your registry's name for it.
          restartPolicy: Always
          args:
            - serve
            - record
            - /recordings/
            - --port=8900
            - --inbound=0.0.0.0:8080=http://127.0.0.1:8000
            - --ignore=/healthz
            - --keep=10GB,7d
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /_wiretape/health, port: 8080}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /_wiretape/health, port: 8080}
            timeoutSeconds: 5
          volumeMounts:
            - {name: recordings, mountPath: /recordings}
      containers:
        - name: service
          image: support  # Your service, which listens on port 8000.
          env:
            - {name: OPENAI_BASE_URL, value: "http://127.0.0.1:8900/openai/v1"}
            - {name: ANTHROPIC_BASE_URL, value: "http://127.0.0.1:8900/anthropic"}
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
      volumes:
        - name: recordings
          persistentVolumeClaim:
            claimName: recordings  # ReadWriteMany, as the replicas share it.
---
apiVersion: v1
kind: Service
metadata:
  name: support
spec:
  selector: {app: support}
  ports:
    - {port: 80, targetPort: 8080}
