package configs_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

// helm runs a command on the chart, among the files of values, with least.yaml first.
func helm(t *testing.T, command string, args ...string) (string, error) {
	t.Helper()
	args = slices.Concat(strings.Fields(command), []string{"../outvane", "--namespace", "outvane", "--values", "least.yaml"}, args)
	return sandbox.Command{Path: sandbox.Tool(t, "helm"), Args: args, Dir: "helm/testdata"}.Output(t)
}

// manifests holds objects by KIND/NAME.
type manifests map[string]map[string]any

func parseManifests(t *testing.T, text string) manifests {
	t.Helper()
	all := manifests{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		var object unstructured.Unstructured
		check(t, yaml.UnmarshalStrict([]byte(document), &object.Object))
		if object.Object != nil {
			all[object.GetKind()+"/"+object.GetName()] = object.Object
		}
	}
	return all
}

func render(t *testing.T, args ...string) manifests {
	t.Helper()
	text, err := helm(t, "template outvane", args...)
	check(t, err)
	return parseManifests(t, text)
}

// typed refuses fields that Kubernetes does not know.
func typed[T any](t *testing.T, m manifests, key string) (object T) {
	t.Helper()
	if m[key] == nil {
		t.Fatalf("there is no %s among %q", key, slices.Sorted(maps.Keys(m)))
	}
	check(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(m[key], &object, true))
	return object
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// secrets holds the keys of each Secret.
type secrets map[string]map[string]string

// bridgeCommand does the kubelet's part: it lays out the pod's volume, and returns its command.
func bridgeCommand(t *testing.T, m manifests, known secrets) sandbox.Command {
	t.Helper()
	pod := typed[appsv1.Deployment](t, m, "Deployment/outvane-bridge").Spec.Template.Spec
	dir := t.TempDir()
	rules := filepath.Dir(sandbox.WriteFile(t, "mine.yml", "groups: [{name: mine, rules: [{alert: Mine, expr: up == 0}]}]"))
	moved := strings.NewReplacer("/etc/outvane-rules", rules, pod.Containers[0].VolumeMounts[0].MountPath, dir, "/var/lib/outvane-bridge", t.TempDir(), "127.0.0.1:9465", sandbox.FreeAddr(t))
	write := func(path, text string) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, path), []byte(text), 0o600))
	}
	for _, source := range pod.Volumes[0].Projected.Sources {
		if source.Secret != nil {
			write(source.Secret.Items[0].Path, known[source.Secret.Name][source.Secret.Items[0].Key])
			continue
		}
		for name, text := range typed[corev1.ConfigMap](t, m, "ConfigMap/"+source.ConfigMap.Name).Data {
			write(name, moved.Replace(text))
		}
	}
	command := sandbox.Command{Path: sandbox.Build(t, "outvane-bridge")}
	for _, arg := range pod.Containers[0].Args {
		command.Args = append(command.Args, moved.Replace(arg))
	}
	return command
}

func TestTheBridgeTakesWhatTheChartRenders(t *testing.T) {
	t.Parallel()
	ca := sandbox.NewPKI(t)
	client := ca.Client("bridge")
	known := secrets{
		"login": {"password": "word\n", "token": "a-token-that-is-long-enough\n"},
		"tls":   {"ca.crt": readText(t, ca.CAFile), "tls.crt": readText(t, client.CertFile), "tls.key": readText(t, client.KeyFile)},
	}
	for _, c := range []struct{ name, args, want string }{
		{"the least", "", "fleet default, broker mqtt://broker.example.com."},
		{"everything", "--values rights.yaml,camera.yaml,everything.yaml", "fleet eu.west-1, broker wss://broker.example.com/mqtt."},
		{"a store", "--set history.size=1.5Ti,history.retention=1y,config.maxSeries=5000000,console.tokenSecret=login", "fleet default,"},
		{"alerts", "--set alerts.alertmanagerUrls={https://a:9093},alerts.tokenSecret=login,alerts.caSecret=tls,alerts.certSecret=tls,alerts.rulesConfigMap=mine", "fleet default,"},
		{"no history", "--set history.enabled=false", "fleet default,"},
		{"a token", "--set remoteWrite.url=http://prometheus:9090/api/v1/write,remoteWrite.tokenSecret=login,config.insecurePlaintext=true", "fleet default,"},
		{"what YAML takes for no string", "--set nodes=false,replicas=1 --set-string fleet=010", "fleet 010,"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			args := strings.Fields(c.args)
			if out, err := helm(t, "lint --strict", args...); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
			bridge := bridgeCommand(t, render(t, args...), known)
			bridge.Args = append(bridge.Args, "--check-config")
			if out, err := bridge.Output(t); err != nil || !strings.Contains(out, c.want) {
				t.Errorf("got %q, %v; want %q", out, err, c.want)
			}
		})
	}
}

func TestTheChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{
		"replica=3":  "replica",
		"replicas=2": "set replicas=1",
		"history.enabled=false,alerts.rulesConfigMap=a": "only on its built-in",
		"history.size=20":                                    "size",
		"history.retention=30":                               "retention",
		"history.enabled=false,remoteWrite.url=http://a":     "leave one out",
		"history.enabled=false,config.maxSeries=5000":        "only to the built-in",
		"kinds.deployment=true":                              "deployment",
		"kinds.secrets=true":                                 "secrets",
		"config.loglevel=debug":                              "loglevel",
		"config.leaderElect=false":                           "leaderElect",
		"remoteWrite.tokenFile=/a":                           "tokenFile",
		"mosquitto.service.port=1":                           "port",
		"namespaces={Shops}":                                 "namespaces",
		"nodes=on":                                           "nodes",
		"fleet=Lyon":                                         "fleet",
		"rules[0].resource=*":                                "resource",
		"rules[0].apiVersion=v1":                             "apiVersion",
		"broker.url=broker:1883":                             "url",
		"broker.url=mqtt://a:word@b":                         "url",
		"image.tag=":                                         "no image is published",
		"broker.url=":                                        "set broker.bundleSecret",
		"broker.caSecret=tls":                                "start it with mqtts://",
		"broker.passwordSecret=login":                        "set broker.username",
		"remoteWrite.tokenSecret=a":                          "set remoteWrite.url",
		"mosquitto.enabled=true":                             "mosquitto.secret",
		"broker.username=a,broker.passwordSecret=b":          "config.insecurePlaintext",
		"remoteWrite.url=http://a,remoteWrite.tokenSecret=b": "config.insecurePlaintext",
		"broker.bundleSecret=a,broker.certSecret=b":          "a bundle holds the certificates",
	} {
		_, err := helm(t, "template outvane", "--values", "camera.yaml", "--set", set)
		if err == nil {
			t.Errorf("%s is taken", set)
		} else if _, said, _ := strings.Cut(err.Error(), "Error:"); !strings.Contains(said, want) {
			t.Errorf("%s: got %v, want %q", set, err, want)
		}
	}
}

func TestTheChartReachesEverySetting(t *testing.T) {
	t.Parallel()
	var schema struct {
		Properties struct {
			Config struct{ Properties map[string]json.RawMessage }
		}
	}
	check(t, json.Unmarshal([]byte(readText(t, "helm/outvane/values.schema.json")), &schema))
	helpers := readText(t, "helm/outvane/templates/_helpers.tpl")
	fixedInAPod := []string{"check-config", "config", "data-dir", "kubeconfig", "kubernetes", "leader-elect", "lease-namespace", "metrics-listen", "version"}
	help, err := sandbox.Command{Path: sandbox.Build(t, "outvane-bridge"), Args: []string{"--help"}}.Output(t)
	check(t, err)
	unmatched := schema.Properties.Config.Properties
	for _, flag := range regexp.MustCompile(`(?m)^  --(\S+)`).FindAllStringSubmatch(help, -1) {
		key := config.Key(flag[1])
		if unmatched[key] == nil && !strings.Contains(helpers, `"`+key+`"`) && !slices.Contains(fixedInAPod, flag[1]) {
			t.Errorf("no value sets --%s: add %s to config in values.schema.json", flag[1], key)
		}
		delete(unmatched, key)
	}
	for key := range unmatched {
		t.Errorf("the bridge has no setting %s: remove it from values.schema.json", key)
	}
}

func TestOnlyTheBuiltInStoreHasAVolumeAndOneReplica(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{
		"history.size=10Gi,console.tokenSecret=a": "1 Recreate, claim outvane-bridge of 10Gi, 8.000Gi kept, Service on :9465",
		"history=null,console=null":               "1 Recreate, claim outvane-bridge of 20Gi, 16.000Gi kept",
		"history.existingClaim=mine,replicas=0":   "0 Recreate, claim mine",
		"history.enabled=false":                   "2 RollingUpdate",
		"remoteWrite.url=http://a":                "2 RollingUpdate",
	} {
		m := render(t, "--set", set)
		spec := typed[appsv1.Deployment](t, m, "Deployment/outvane-bridge").Spec
		var file struct{ RetentionBytes, ConsoleListen string }
		check(t, yaml.Unmarshal([]byte(typed[corev1.ConfigMap](t, m, "ConfigMap/outvane-bridge").Data["bridge.yaml"]), &file))
		got := fmt.Sprint(*spec.Replicas, " ", spec.Strategy.Type)
		for _, volume := range spec.Template.Spec.Volumes[1:] {
			got += ", claim " + volume.PersistentVolumeClaim.ClaimName
		}
		if key := "PersistentVolumeClaim/outvane-bridge"; m[key] != nil {
			got += " of " + new(typed[corev1.PersistentVolumeClaim](t, m, key).Spec.Resources.Requests[corev1.ResourceStorage]).String()
		}
		if file.RetentionBytes != "" {
			got += ", " + file.RetentionBytes + " kept"
		}
		if m["Service/outvane-console"] != nil {
			got += ", Service on " + file.ConsoleListen
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", set, got, want)
		}
	}
}

func TestOnlyAChangedFileRestartsTheBridge(t *testing.T) {
	t.Parallel()
	pod := func(set string) corev1.PodTemplateSpec {
		return typed[appsv1.Deployment](t, render(t, "--set", set), "Deployment/outvane-bridge").Spec.Template
	}
	before := pod("replicas=1")
	if cmp.Equal(before, pod("config.logLevel=debug")) {
		t.Error("a new setting leaves the pods as they are")
	}
	if diff := cmp.Diff(before, pod("kinds.jobs=true")); diff != "" {
		t.Errorf("a wider role replaces the pods:\n%s", diff)
	}
}
