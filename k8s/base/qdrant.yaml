apiVersion: v1
kind: Service
metadata:
  name: qdrant
spec:
  selector: { expweaver/part: qdrant }
  ports:
    - { name: grpc, port: 6334, targetPort: grpc }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: qdrant
spec:
  serviceName: qdrant
  replicas: 1
  selector:
    matchLabels: { expweaver/part: qdrant }
  template:
    metadata:
      labels: { expweaver/part: qdrant }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: qdrant
          image: qdrant/qdrant:v1.20.0-unprivileged
          ports:
            - { name: http, containerPort: 6333 }
            - { name: grpc, containerPort: 6334 }
          env:
            - name: QDRANT__SERVICE__API_KEY
              valueFrom:
                secretKeyRef: { name: expweaver, key: qdrant-api-key }
            - { name: QDRANT__TELEMETRY_DISABLED, value: "true" }
            # By default this marker goes beside the program, on the read-only root.
            - { name: QDRANT_INIT_FILE_PATH, value: /tmp/qdrant-initialized }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: storage, mountPath: /qdrant/storage }
            - { name: snapshots, mountPath: /qdrant/snapshots }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: snapshots, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: storage
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
