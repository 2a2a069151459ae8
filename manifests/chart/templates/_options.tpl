{{- /* Each of these changes .objects, a map from "Kind/name", and prints nothing. */ -}}

{{- define "spillway.load" }}
  {{- $chart := first . }}
  {{- range $chart.Files.Get (printf "files/%s.yaml" (last .)) | replace "\r\n" "\n" | splitList "\n---\n" | rest }}
    {{- $object := fromYaml . }}
    {{- $_ := set $chart.objects (printf "%s/%s" $object.kind $object.metadata.name) $object }}
  {{- end }}
{{- end }}

{{- /* Takes a map, the key of a list in it, and items to add. */ -}}
{{- define "spillway.append" }}
  {{- if last . }}
    {{- $_ := set (first .) (index . 1) (concat (get (first .) (index . 1) | default list) (last .)) }}
  {{- end }}
{{- end }}

{{- /* Takes a map, the key of a map in it, and entries to merge. */ -}}
{{- define "spillway.merge" }}
  {{- if last . }}
    {{- $_ := mergeOverwrite (first .) (dict (index . 1) (deepCopy (last .))) }}
  {{- end }}
{{- end }}

{{- define "spillway.daemon" }}
  {{- $chart := first . }}
  {{- $workload := get $chart.objects (index . 1) }}
  {{- $values := last . }}
  {{- $pod := $workload.spec.template }}
  {{- $container := first $pod.spec.containers }}

  {{- $image := $chart.Values.image }}
  {{- $_ := set $container "image" (list $image.repository ($image.tag | default $chart.Chart.AppVersion) | compact | join ":") }}
  {{- with $image.digest }}{{ $_ := set $container "image" (printf "%s@%s" $image.repository .) }}{{ end }}
  {{- $_ := set $container "imagePullPolicy" $image.pullPolicy }}
  {{- range $image.pullSecrets }}{{ include "spillway.append" (list $pod.spec "imagePullSecrets" (list (dict "name" .))) }}{{ end }}

  {{- if hasKey $values "replicas" }}{{ $_ := set $workload.spec "replicas" $values.replicas }}{{ end }}
  {{- include "spillway.append" (list $container "args" $values.args) }}
  {{- include "spillway.append" (list $container "env" $values.env) }}
  {{- include "spillway.append" (list $pod.spec "tolerations" $values.tolerations) }}
  {{- include "spillway.merge" (list $container "resources" $values.resources) }}
  {{- include "spillway.merge" (list $pod.spec "nodeSelector" $values.nodeSelector) }}
  {{- include "spillway.merge" (list $pod.spec "affinity" $values.affinity) }}
  {{- include "spillway.merge" (list $pod.metadata "labels" $values.podLabels) }}
  {{- include "spillway.merge" (list $pod.metadata "annotations" $values.podAnnotations) }}
{{- end }}

{{- define "spillway.aws" }}
  {{- with .Values.aws.roleARN }}
    {{- $account := get $.objects "ServiceAccount/spillway-scaler" }}
    {{- include "spillway.merge" (list $account.metadata "annotations" (dict "eks.amazonaws.com/role-arn" .)) }}
  {{- end }}
  {{- with .Values.aws.region }}
    {{- $container := first (get $.objects "Deployment/spillway-scaler").spec.template.spec.containers }}
    {{- include "spillway.append" (list $container "env" (list (dict "name" "AWS_REGION" "value" .))) }}
  {{- end }}
{{- end }}

{{- define "spillway.beside" }}
  {{- include "spillway.load" (list . "beside") }}
  {{- $container := first (get .objects "Deployment/spillway-scaler").spec.template.spec.containers }}
  {{- include "spillway.append" (list $container "args" (list "--shield-busy-nodes" "--write-status-configmap=false")) }}
{{- end }}

{{- define "spillway.certManager" }}
  {{- include "spillway.load" (list . "cert-manager") }}
  {{- range list "ClusterRole" "ClusterRoleBinding" "Role" "RoleBinding" }}
    {{- $_ := unset $.objects (printf "%s/spillway-webhook-certs" .) }}
  {{- end }}
  {{- $registration := get .objects "MutatingWebhookConfiguration/spillway-webhook" }}
  {{- include "spillway.merge" (list $registration.metadata "annotations" (dict "cert-manager.io/inject-ca-from" "spillway-system/spillway-webhook")) }}
  {{- $pod := (get .objects "Deployment/spillway-webhook").spec.template.spec }}
  {{- include "spillway.append" (list (first $pod.containers) "args" (list "--cert-dir=/certs")) }}
  {{- include "spillway.append" (list (first $pod.containers) "volumeMounts" (list (dict "name" "certs" "mountPath" "/certs" "readOnly" true))) }}
  {{- include "spillway.append" (list $pod "volumes" (list (dict "name" "certs" "secret" (dict "secretName" "spillway-webhook-tls")))) }}
{{- end }}

{{- define "spillway.monitoring" }}
  {{- include "spillway.load" (list . "monitoring") }}
  {{- $labels := dict "app.kubernetes.io/name" "spillway" "grafana_dashboard" "1" }}
  {{- $_ := set .objects "ConfigMap/spillway-dashboard" (dict "apiVersion" "v1" "kind" "ConfigMap"
        "metadata" (dict "name" "spillway-dashboard" "namespace" "spillway-system" "labels" $labels)
        "data" (dict "spillway.json" (.Files.Get "files/dashboard.json"))) }}
  {{- range list "PodMonitor/spillway" "PrometheusRule/spillway" "ConfigMap/spillway-dashboard" }}
    {{- include "spillway.merge" (list (get $.objects .).metadata "labels" $.Values.monitoring.labels) }}
  {{- end }}
{{- end }}

{{- define "spillway.hostNetwork" }}
  {{- $webhook := (get .objects "Deployment/spillway-webhook").spec }}
  {{- $_ := set $webhook "strategy" (dict "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1)) }}
  {{- $_ := set $webhook.template.spec "hostNetwork" true }}
{{- end }}
