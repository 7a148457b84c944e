{{/* A release's name may hold dots, and a Service's may not. */}}
{{- define "outvane.bridge" }}{{ .Release.Name | replace "." "-" }}-bridge{{ end }}
{{- define "outvane.broker" }}{{ .Release.Name | replace "." "-" }}-broker{{ end }}
{{- define "outvane.console" }}{{ .Release.Name | replace "." "-" }}-console{{ end }}

{{- define "outvane.bridgeLabels" -}}
app.kubernetes.io/name: outvane-bridge
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "outvane.brokerLabels" -}}
app.kubernetes.io/name: outvane-broker
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* YAML reads a bare off as false. */}}
{{- define "outvane.nodes" }}{{ .Values.nodes | default "off" }}{{ end }}

{{/* The built-in store, or nothing if there is none. With --reuse-values, an earlier chart's values lack these. */}}
{{- define "outvane.store" }}
{{- $history := .Values.history | default dict }}
{{- if and (not .Values.remoteWrite.url) (dig "enabled" true $history) }}
{{- $size := $history.size | default "20Gi" }}
{{- $share := printf "%.3f%s" (mulf (regexFind "^[0-9.]+" $size) 0.8) (regexFind "[A-Za-z]+$" $size) }}
claim: {{ $history.existingClaim | default (include "outvane.bridge" .) | quote }}
size: {{ $size | quote }}
retention: {{ $history.retention | default "" | quote }}
{{- /* Some volumes are folders of a larger disk, so the bridge cannot find their size itself. */}}
retentionBytes: {{ $history.retentionBytes | default (ternary $share "" (empty $history.existingClaim)) | quote }}
{{- end }}
{{- end }}

{{- define "outvane.replicas" }}
{{- if kindIs "invalid" .Values.replicas }}{{ ternary 2 1 (empty (include "outvane.store" .)) }}{{ else }}{{ .Values.replicas }}{{ end }}
{{- end }}

{{/* The bridge's settings that name a file, each with the Secret and the key that hold it. outvane console looks for console/token and console/tls.crt. */}}
{{- define "outvane.secretFiles" }}
{{- $broker := .Values.broker }}
{{- $receiver := .Values.remoteWrite }}
{{- $console := .Values.console | default dict }}
{{- $alerts := .Values.alerts | default dict }}
{{- range list
  (list "bundle" $broker.bundleSecret "bundle.yaml")
  (list "passwordFile" $broker.passwordSecret "password")
  (list "caFile" $broker.caSecret "ca.crt")
  (list "certFile" $broker.certSecret "tls.crt")
  (list "keyFile" $broker.certSecret "tls.key")
  (list "remoteWriteTokenFile" $receiver.tokenSecret "token")
  (list "remoteWritePasswordFile" $receiver.passwordSecret "password")
  (list "remoteWriteCaFile" $receiver.caSecret "ca.crt")
  (list "remoteWriteCertFile" $receiver.certSecret "tls.crt")
  (list "remoteWriteKeyFile" $receiver.certSecret "tls.key")
  (list "alertmanagerTokenFile" $alerts.tokenSecret "token")
  (list "alertmanagerCaFile" $alerts.caSecret "ca.crt")
  (list "alertmanagerCertFile" $alerts.certSecret "tls.crt")
  (list "alertmanagerKeyFile" $alerts.certSecret "tls.key")
  (list "consoleTokenFile" $console.tokenSecret "token")
  (list "consoleCertFile" $console.certSecret "tls.crt")
  (list "consoleKeyFile" $console.certSecret "tls.key")
  (list "queryTokenFile" $console.queryTokenSecret "token")
  (list "queryCaFile" $console.queryCaSecret "ca.crt")
  (list "queryCertFile" $console.queryCertSecret "tls.crt")
  (list "queryKeyFile" $console.queryCertSecret "tls.key")
}}
{{- if index . 1 }}
{{ first . }}:
  secret: {{ index . 1 | quote }}
  key: {{ last . }}
  path: {{ regexFind "^(remoteWrite|alertmanager|console|query)" (first .) | default "broker" | kebabcase }}/{{ last . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The bridge's file. */}}
{{- define "outvane.config" }}
{{- $config := deepCopy .Values.config }}
{{- $store := include "outvane.store" . | fromYaml }}
{{- if not (or $store .Values.remoteWrite.url) }}{{ $_ := set $config "history" false }}{{ end }}
{{- $alerts := .Values.alerts | default dict }}
{{- $rules := list }}
{{- range .Values.rules }}
{{- $rules = append $rules (omit . "resource") }}
{{- end }}
{{- range $key, $value := dict
  "fleet" .Values.fleet
  "broker" .Values.broker.url
  "username" .Values.broker.username
  "namespaces" .Values.namespaces
  "nodes" (include "outvane.nodes" .)
  "rules" $rules
  "retention" $store.retention
  "retentionBytes" $store.retentionBytes
  "consoleListen" (ternary "127.0.0.1:9465" ":9465" (empty (.Values.console | default dict).tokenSecret))
  "queryUrl" (.Values.console | default dict).queryUrl
  "queryHeader" (.Values.console | default dict).queryHeaders
  "alertmanagerUrl" $alerts.alertmanagerUrls
  "ruleFiles" (and $alerts.rulesConfigMap (list "/etc/outvane-rules/*.y*ml"))
  "remoteWrite" .Values.remoteWrite.url
  "remoteWriteUsername" .Values.remoteWrite.username
  "remoteWriteRetention" .Values.remoteWrite.retention
  "remoteWriteHeader" .Values.remoteWrite.headers
}}
{{- if $value }}{{ $_ := set $config $key $value }}{{ end }}
{{- end }}
{{- range $key, $file := include "outvane.secretFiles" . | fromYaml }}
{{- $_ := set $config $key (print "/etc/outvane/" $file.path) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* Who else keeps the named CRD, if anybody. It takes the root and the name. */}}
{{- define "outvane.otherOwner" }}
{{- $release := (first .).Release }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .) }}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- if not $name }}a tool other than Helm
{{- else if or (ne $name $release.Name) (ne $namespace $release.Namespace) }}the release {{ $namespace }}/{{ $name }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every pod has. The container's part follows. */}}
{{- define "outvane.pod" -}}
# A Service's variables could be taken for settings, which also start with OUTVANE_.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "outvane.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
