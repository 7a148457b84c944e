{{- /*
Helm never upgrades what is in a crds/ folder, so these are templates.
Deleting a CRD would delete every fleet's objects, so they outlive the release.
*/}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if or (eq $.Values.crds "own") (and (eq $.Values.crds "auto") (not (include "outvane.otherOwner" (list $ $crd.metadata.name)))) }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
