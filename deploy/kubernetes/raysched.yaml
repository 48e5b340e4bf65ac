# Three replicas. Build and push deploy/Dockerfile, put its name under `image`, and then:
#
#   kubectl create secret generic raysched --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes/raysched.yaml
#
# Ray's pods take the same token, and join with `ray start --address raysched:6379`.
apiVersion: v1
kind: Service
metadata:
  name: raysched
spec:
  # The name resolves to every replica, so that Ray's clients can move between them.
  clusterIP: None
  # Replicas are ready only once they have found each other.
  publishNotReadyAddresses: true
  selector: {app: raysched}
  ports:
    - {name: grpc, port: 6379}
    - {name: http, port: 6380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: raysched
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: raysched}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: raysched
spec:
  serviceName: raysched
  replicas: 3
  # A new cluster starts only when all are up.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app: raysched}
  template:
    metadata:
      labels: {app: raysched}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: raysched}
      containers:
        - name: raysched
          image: registry.example/raysched:latest
          env:
            - {name: RAYSCHED_PEERS, value: "raysched-0.raysched:6379,raysched-1.raysched:6379,raysched-2.raysched:6379"}
            - {name: RAY_AUTH_MODE, value: token}
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: raysched, key: token}
          ports:
            - {name: grpc, containerPort: 6379}
            - {name: http, containerPort: 6380}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/raysched}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
