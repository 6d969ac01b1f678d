# Merged into the coordinator and each worker, whatever their kind and name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    spec:
      # A Service named expweaver-* would add EXPWEAVER_* variables, which are read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # On SIGTERM a worker finishes its lease, and the coordinator its update and a checkpoint.
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: expweaver
          image: expweaver-cpu
          ports:
            - { name: grpc, containerPort: 7700 }
            - { name: metrics, containerPort: 9090 }
          env:
            - name: EXPWEAVER_TOKEN
              valueFrom:
                secretKeyRef: { name: expweaver, key: token }
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: { name: expweaver, key: hf-token, optional: true }
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - { name: HF_HOME, value: /models/huggingface }
            # The root is read-only. CUDA keeps compiled kernels under HOME, and a bank with no
            # Qdrant server keeps its store under TMPDIR.
            - { name: HOME, value: /tmp }
            - { name: TMPDIR, value: /tmp }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
            # A frozen process cannot drain, and holds its lock or its GPU until it is killed.
            terminationGracePeriodSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /models }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
