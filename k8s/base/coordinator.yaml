apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: { expweaver/part: coordinator }
  ports:
    - { name: grpc, port: 7700, targetPort: grpc }
---
# A StatefulSet starts no replacement until the old pod, which holds the lock on /runs, is gone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: coordinator
  labels: { expweaver/part: coordinator }
spec:
  serviceName: coordinator
  replicas: 1
  selector:
    matchLabels: { expweaver/part: coordinator }
  template:
    metadata:
      labels: { expweaver/part: coordinator }
    spec:
      containers:
        - name: expweaver
          args:
            - service
            - coordinator
            - --json
            - --listen=0.0.0.0:7700
            - --metrics=0.0.0.0:9090
            - --runs=/runs
            - --data=/data
          resources:
            requests: { cpu: "1", memory: 2Gi }
          volumeMounts:
            - { name: runs, mountPath: /runs }
            - { name: data, mountPath: /data }
      volumes:
        - { name: runs, persistentVolumeClaim: { claimName: runs } }
        - { name: data, persistentVolumeClaim: { claimName: data } }
        - { name: models, persistentVolumeClaim: { claimName: models } }
