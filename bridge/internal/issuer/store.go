package issuer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
)

// Store keeps the issuer's state. Its String says where, for messages.
type Store interface {
	fmt.Stringer
	MaxBytes() int
	Load(ctx context.Context) (data []byte, found bool, err error)
	// Save returns [ErrConflict] if what is stored is not what was last loaded or saved.
	Save(ctx context.Context, data []byte) error
}

// ErrConflict means that another bridge has written.
var ErrConflict = errors.New("another bridge has changed it")

const stateName = "issuer.json.gz"

// InFolder keeps the state in a file, for a bridge with no cluster.
func InFolder(dir string) Store { return file(filepath.Join(dir, stateName)) }

type file string

func (f file) String() string { return string(f) }

func (f file) MaxBytes() int { return math.MaxInt }

func (f file) Load(context.Context) ([]byte, bool, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return data, true, err
}

func (f file) Save(_ context.Context, data []byte) error {
	path := string(f)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	next, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = next.Write(data)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	if err := os.Rename(next.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}

// InCluster keeps the state in a ConfigMap, which a fleet's bridges share.
func InCluster(client *kube.Client, namespace string) Store {
	return &configMap{client: client, namespace: namespace, name: "outvane-issuer-" + client.Fleet}
}

type configMap struct {
	client          *kube.Client
	namespace, name string
	last            *corev1.ConfigMap // nil if there is none
}

func (c *configMap) String() string { return "the ConfigMap " + c.namespace + "/" + c.name }

func (c *configMap) MaxBytes() int { return corev1.MaxSecretSize } // which the API server applies to ConfigMaps too

func (c *configMap) Load(ctx context.Context) ([]byte, bool, error) {
	found, err := c.client.ConfigMaps(c.namespace).Get(ctx, c.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		c.last = nil
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	c.last = found
	data, written := found.BinaryData[stateName]
	return data, written, nil
}

func (c *configMap) Save(ctx context.Context, data []byte) error {
	client := c.client.ConfigMaps(c.namespace)
	if c.last == nil {
		// An apply, unlike a create, can be allowed by RBAC for this one name alone. It changes nothing in an existing ConfigMap.
		empty := fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}}`, c.name)
		made, err := client.Patch(ctx, c.name, types.ApplyPatchType, empty, metav1.PatchOptions{FieldManager: "outvane-issuer"})
		if err != nil {
			return err
		} else if made.BinaryData != nil {
			return ErrConflict
		}
		c.last = made
	}
	next := c.last.DeepCopy()
	next.BinaryData = map[string][]byte{stateName: data}
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.FleetLabel, c.client.Fleet)
	saved, err := client.Update(ctx, next, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ErrConflict
	} else if err == nil {
		c.last = saved
	}
	return err
}
