{{- $account := include "outvane.bridge" . }}
{{- /* As the Lease is named. A second release for one fleet would fight the first, and so Helm refuses it. */}}
{{- $name := print "outvane-bridge-" .Values.fleet }}
{{- $nodes := include "outvane.nodes" . }}

{{- /* Each aggregated resource, as its group and its plural. */}}
{{- $resources := list (list "outvane.dev" "edgeservices") }}
{{- range $kind, $members := dict
  "jobs" (list "batch" "jobs")
  "deployments" (list "apps" "deployments")
  "statefulsets" (list "apps" "statefulsets")
  "daemonsets" (list "apps" "daemonsets")
  "services" (list "" "services")
  "ingresses" (list "networking.k8s.io" "ingresses")
  "sedna" (list "sedna.io" "jointinferenceservices" "featureextractionservices")
  "katalyst" (list "workload.katalyst.kubewharf.io" "serviceprofiledescriptors")
}}
{{- if get $.Values.kinds $kind }}
{{- range rest $members }}{{ $resources = append $resources (list (first $members) .) }}{{ end }}
{{- end }}
{{- end }}
{{- range .Values.rules }}{{ $resources = append $resources (list (dir .apiVersion) .resource) }}{{ end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
rules:
  - {apiGroups: [outvane.dev], resources: [edgedevices], verbs: [list, watch, create, update]}
  - {apiGroups: [outvane.dev], resources: [edgegroups], verbs: [list, watch]}
  - {apiGroups: [outvane.dev], resources: [edgedevices/status, edgegroups/status], verbs: [update]}
  - {apiGroups: [outvane.dev], resources: [edgereports], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- range $resources }}
  - {apiGroups: [{{ first . | quote }}], resources: [{{ last . | quote }}], verbs: [get, list, watch]}
  - {apiGroups: [{{ first . | quote }}], resources: [{{ last . }}/status], verbs: [update]}
  {{- if eq (last .) "serviceprofiledescriptors" }}
  # Katalyst keeps its indicators in the spec.
  - {apiGroups: [{{ first . }}], resources: [{{ last . }}], verbs: [update]}
  {{- end }}
  {{- end }}
  {{- if ne $nodes "off" }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if eq $nodes "register" }}
  - {apiGroups: [""], resources: [nodes], verbs: [create, patch, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
rules:
  # RBAC cannot limit create to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace | quote }}}]
{{- if eq $nodes "register" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outvane-nodes-{{ .Values.fleet }}
  namespace: kube-node-lease
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, patch, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outvane-nodes-{{ .Values.fleet }}
  namespace: kube-node-lease
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outvane-nodes-{{ .Values.fleet }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace | quote }}}]
{{- end }}
