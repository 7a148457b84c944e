{{- $name := include "outvane.bridge" . }}
{{- $store := include "outvane.store" . | fromYaml }}
{{- $ruleFiles := (.Values.alerts | default dict).rulesConfigMap }}
{{- $replicas := include "outvane.replicas" . | int -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
data:
  bridge.yaml: | {{- include "outvane.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{- include "outvane.bridgeLabels" . | nindent 6 }}
  strategy:
    {{- if $store }}
    # One bridge at a time has the volume. Devices buffer in between.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    # A leader without its broker is not ready, and must not hold up the rollout that fixes that.
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ ternary 1 0 (gt $replicas 1) }}}
    {{- end }}
  template:
    metadata:
      labels: {{- merge (include "outvane.bridgeLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (include "outvane.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "outvane.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "outvane.bridgeLabels" . | nindent 14 }}
      containers:
        - name: bridge
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config=/etc/outvane/bridge.yaml
            - --data-dir=/var/lib/outvane-bridge
            - --metrics-listen=:9464
            - --lease-namespace={{ .Release.Namespace }}
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports: [{name: metrics, containerPort: 9464}, {name: console, containerPort: 9465}]
          # This one depends on neither the broker nor the API server, since a restart fixes neither.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- include "outvane.container" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/outvane, readOnly: true}
            {{- if $store }}
            - {name: data, mountPath: /var/lib/outvane-bridge}
            {{- end }}
            {{- if $ruleFiles }}
            - {name: rules, mountPath: /etc/outvane-rules, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: {{ $name }}}
              {{- range include "outvane.secretFiles" . | fromYaml }}
              - secret: {name: {{ .secret | quote }}, items: [{key: {{ .key }}, path: {{ .path }}}]}
              {{- end }}
        {{- with $ruleFiles }}
        - name: rules
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- with $store }}
        - name: data
          persistentVolumeClaim: {claimName: {{ .claim | quote }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9464"
spec:
  # Each replica is scraped, and above all a leader that is not ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "outvane.bridgeLabels" . | nindent 4 }}
  ports: [{name: metrics, port: 9464, targetPort: metrics}]
