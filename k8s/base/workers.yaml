# every-role.yaml and every-worker.yaml add all that these have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: learner
  labels: { expweaver/part: worker }
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: learner }
  template:
    metadata:
      labels: { app.kubernetes.io/name: learner, expweaver/part: worker }
    spec:
      containers:
        - name: expweaver
          args: [service, learner]
      volumes:
        - { name: models, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollout
  labels: { expweaver/part: worker }
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: rollout }
  template:
    metadata:
      labels: { app.kubernetes.io/name: rollout, expweaver/part: worker }
    spec:
      containers:
        - name: expweaver
          args: [service, rollout]
      volumes:
        - { name: models, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: experience
  labels: { expweaver/part: worker }
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: experience }
  template:
    metadata:
      labels: { app.kubernetes.io/name: experience, expweaver/part: worker, expweaver/qdrant: client }
    spec:
      containers:
        - name: expweaver
          args: [service, "summarizer,bank", "--qdrant-url=http://qdrant:6334"]
          env:
            - name: QDRANT_API_KEY
              valueFrom:
                secretKeyRef: { name: expweaver, key: qdrant-api-key }
      volumes:
        - { name: models, emptyDir: {} }
