// Package doctor walks the path from a device to the cluster, as far as the first broken link.
package doctor

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

// Options say where to start.
type Options struct {
	Broker mqtt.Broker
	Fleet  string
	// Device, if set, is the one whose ack to wait for.
	Device string
	// Socket is the agent's. Empty means the usual places.
	Socket string
	// Authority is nil away from the operator's folder.
	Authority *pki.Authority
	// Cluster is nil to leave Kubernetes out. On a device it is, unless a kubeconfig was named.
	Cluster         func() (*inspect.Cluster, error)
	KubeconfigNamed bool
	// BridgeUser is whose rights to check. Empty means the kubeconfig's user.
	BridgeUser string
	// Wait bounds each wait for a message.
	Wait time.Duration
}

// Verdict is the state of one link.
type Verdict string

// The verdicts.
const (
	Sound   Verdict = "ok"
	Warning Verdict = "warn"
	Untried Verdict = "-"
	Broken  Verdict = "BROKEN"
)

// Finding is what was found of one link. Unless all is well, its text ends with the cure.
type Finding struct {
	Link    string
	Verdict Verdict
	Text    string
}

func found(verdict Verdict, format string, args ...any) Finding {
	return Finding{Verdict: verdict, Text: fmt.Sprintf(format, args...)}
}

// exam holds what the earlier steps have learned for the later ones.
type exam struct {
	Options
	endpoint mqtt.Endpoint
	role     bundle.Role
	agent    uplink.Status
	ear      *ear
	cluster  *inspect.Cluster
}

type step struct {
	link  string
	check func(context.Context) Finding
}

// Examine yields a finding for each link, and stops after the first that is broken.
func Examine(ctx context.Context, o Options) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		e := &exam{Options: o}
		defer func() { e.ear.close() }()
		walk := func(steps []step) bool {
			return !slices.ContainsFunc(steps, func(s step) bool {
				finding := s.check(ctx)
				finding.Link = s.link
				return !yield(finding) || finding.Verdict == Broken
			})
		}
		// The config says whose path this is.
		if walk([]step{{"config", e.config}}) {
			walk(e.path())
		}
	}
}

func (e *exam) path() (steps []step) {
	if e.Authority != nil {
		steps = append(steps, step{"folder", e.folder})
	}
	steps = append(steps, step{"DNS", e.dns}, step{"TCP", e.tcp}, step{"TLS", e.tls})
	if e.Authority != nil {
		steps = append(steps, step{"revocation", e.revocation})
	}
	steps = append(steps, step{"clock", e.clock})
	switch e.role {
	case bundle.Device:
		steps = append(steps, step{"agent", e.askAgent}, step{"ack", e.agentAck})
	case bundle.Bridge:
		steps = append(steps, step{"ACL", func(context.Context) Finding {
			return found(Untried, "logging in would evict the bridge: the operator's bundle goes further")
		}})
	default:
		steps = append(steps, step{"ACL", e.acl}, step{"bridge", e.bridge}, step{"ack", e.ack})
	}
	if e.Cluster != nil && (e.role != bundle.Device || e.KubeconfigNamed) {
		steps = append(steps, step{"CRDs", e.crds}, step{"RBAC", e.rbac})
	}
	return steps
}

// renewalDue is when the agent's own condition comes on.
const renewalDue = 30 * 24 * time.Hour

func (e *exam) config(context.Context) Finding {
	var err error
	if e.endpoint, err = e.Broker.Resolve(); err != nil {
		return found(Broken, "%v", err)
	}
	name, cert := e.Broker.Username, e.endpoint.Certificate()
	if name == "" && cert != nil {
		name = cert.Subject.CommonName
	}
	// A login that could be a device's is taken for one, so that it is never evicted.
	if e.role = e.endpoint.Bundle.Role; e.role == "" && (e.Socket != "" || input.CheckName(name) == nil) {
		e.role = bundle.Device
	}
	if own := e.endpoint.Bundle.Fleet; own != "" && own != e.Fleet {
		return found(Broken, "the bundle is of the fleet %s, and has no rights in %s: leave --fleet out", own, e.Fleet)
	}
	if name == "" {
		name = "anonymous"
	}
	summary := fmt.Sprintf("%s, in the fleet %s, on %s", name, e.Fleet, e.endpoint.URL)
	if cert == nil {
		return found(Sound, "%s", summary)
	}
	end := cert.NotAfter.Format(time.DateOnly)
	switch left := time.Until(cert.NotAfter); {
	case left < 0:
		return found(Broken, "the certificate ended on %s, and the clock says %s: run outvane renew %s, or set the clock", end, time.Now().Format(time.DateOnly), name)
	case left < renewalDue:
		return found(Warning, "%s; the certificate ends on %s: run outvane renew %s", summary, end, name)
	}
	return found(Sound, "%s, valid until %s", summary, end)
}

func (e *exam) folder(context.Context) Finding {
	if err := e.Authority.CheckBroker(); err != nil {
		return found(Broken, "%v", err)
	}
	if id, known := e.Authority.Identity(e.Device); e.Device != "" && (!known || id.Retired) {
		return found(Broken, "%s is not enrolled in this fleet, or is retired: run outvane enroll %[1]s", e.Device)
	}
	due := slices.DeleteFunc(e.Authority.Names(), func(name string) bool {
		id, _ := e.Authority.Identity(name)
		return time.Until(id.Expires) > renewalDue
	})
	if len(due) > 0 {
		return found(Warning, "certificates that end within 30 days: %d, such as that of %s: run outvane renew --within 30", len(due), due[0])
	}
	return found(Sound, "%s is current", e.Authority.BrokerDir())
}
