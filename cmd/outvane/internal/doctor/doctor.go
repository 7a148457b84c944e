// Package doctor checks each step from a device to the cluster, and stops at the first that fails.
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
	// Authority is nil if doctor runs without the operator's folder.
	Authority *pki.Authority
	// Cluster is nil to skip the Kubernetes steps. With a device's login they are also skipped, unless KubeconfigNamed is set.
	Cluster         func() (*inspect.Cluster, error)
	KubeconfigNamed bool
	// BridgeUser is whose rights to check. Empty means the kubeconfig's user.
	BridgeUser string
	// Wait bounds each wait for a message.
	Wait time.Duration
}

// Result is the outcome of one step.
type Result string

// The values of Result.
const (
	OK      Result = "ok"
	Warning Result = "warn"
	Skipped Result = "-"
	Broken  Result = "BROKEN"
)

// Finding is what one step found. Unless all is well, its text ends with the fix.
type Finding struct {
	Step   string
	Result Result
	Text   string
}

func newFinding(result Result, format string, args ...any) Finding {
	return Finding{Result: result, Text: fmt.Sprintf(format, args...)}
}

// checker holds what the earlier steps have learned for the later ones.
type checker struct {
	Options
	endpoint mqtt.Endpoint
	role     bundle.Role
	// bundleExpired means that the bundle's certificate has expired, so the agent can only be using one that the bridge gave it.
	bundleExpired bool
	agent         uplink.Status
	subscriber    *subscriber
	cluster       *inspect.Cluster
}

type step struct {
	name  string
	check func(context.Context) Finding
}

// Run yields a finding for each step, and stops after the first that is broken.
func Run(ctx context.Context, o Options) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		c := &checker{Options: o}
		defer func() { c.subscriber.close() }()
		walk := func(steps []step) bool {
			return !slices.ContainsFunc(steps, func(s step) bool {
				finding := s.check(ctx)
				finding.Step = s.name
				return !yield(finding) || finding.Result == Broken
			})
		}
		// The config says whose login this is, and so which steps follow.
		if walk([]step{{"config", c.config}}) {
			walk(c.steps())
		}
	}
}

func (c *checker) steps() (steps []step) {
	if c.Authority != nil {
		steps = append(steps, step{"folder", c.folder})
	}
	steps = append(steps, step{"DNS", c.dns}, step{"TCP", c.tcp}, step{"TLS", c.tls})
	if c.Authority != nil {
		steps = append(steps, step{"revocation", c.revocation})
	}
	steps = append(steps, step{"clock", c.clock})
	switch c.role {
	case bundle.Device:
		steps = append(steps, step{"agent", c.askAgent}, step{"ack", c.agentAck})
	case bundle.Bridge:
		steps = append(steps, step{"ACL", func(context.Context) Finding {
			return newFinding(Skipped, "logging in would evict the bridge: the operator's bundle goes further")
		}})
	default:
		steps = append(steps, step{"ACL", c.acl}, step{"bridge", c.bridge}, step{"ack", c.ack})
		if c.Authority != nil {
			steps = append(steps, step{"renewal", c.renewal})
		}
	}
	if c.Cluster != nil && (c.role != bundle.Device || c.KubeconfigNamed) {
		steps = append(steps, step{"CRDs", c.crds}, step{"RBAC", c.rbac})
	}
	return steps
}

// renewalDue is how long before a certificate expires doctor warns. It is the default threshold of the agent's own condition.
const renewalDue = 30 * 24 * time.Hour

func (c *checker) config(context.Context) Finding {
	var err error
	if c.endpoint, err = c.Broker.Resolve(); err != nil {
		return newFinding(Broken, "%v", err)
	}
	name, cert := c.Broker.Username, c.endpoint.Certificate()
	if name == "" && cert != nil {
		name = cert.Subject.CommonName
	}
	// A login that could be a device's is treated as one, so that doctor never evicts a device by logging in.
	if c.role = c.endpoint.Bundle.Role; c.role == "" && (c.Socket != "" || input.CheckName(name) == nil) {
		c.role = bundle.Device
	}
	isJoinFile := c.role == bundle.Join
	if isJoinFile {
		c.role = bundle.Device
	}
	if own := c.endpoint.Bundle.Fleet; own != "" && own != c.Fleet {
		return newFinding(Broken, "the bundle is of the fleet %s, and has no rights in %s: leave --fleet out", own, c.Fleet)
	}
	if name == "" {
		name = "anonymous"
	}
	summary := fmt.Sprintf("%s, in the fleet %s, on %s", name, c.Fleet, c.endpoint)
	if cert == nil {
		return newFinding(OK, "%s", summary)
	}
	end := cert.NotAfter.Format(time.DateOnly)
	switch left := time.Until(cert.NotAfter); {
	case isJoinFile && left > 0:
		return newFinding(OK, "a join file of the fleet %s, on %s, valid until %s", c.Fleet, c.endpoint, end)
	case left < 0 && c.role == bundle.Device:
		c.bundleExpired = true
		return newFinding(Warning, "%s; this file expired on %s, and the clock says %s: the agent needs a certificate that the bridge has given it", summary, end, time.Now().Format(time.DateOnly))
	case left < 0:
		return newFinding(Broken, "the certificate expired on %s, and the clock says %s: run outvane renew %s, or set the clock", end, time.Now().Format(time.DateOnly), name)
	case left < renewalDue:
		return newFinding(Warning, "%s; the certificate expires on %s: run outvane renew %s", summary, end, name)
	}
	return newFinding(OK, "%s, valid until %s", summary, end)
}

func (c *checker) folder(context.Context) Finding {
	if err := c.Authority.CheckBroker(); err != nil {
		return newFinding(Broken, "%v", err)
	}
	if id, known := c.Authority.Identity(c.Device); c.Device != "" && (!known || id.Retired) {
		return newFinding(Broken, "%s is not enrolled in this fleet, or is retired: run outvane enroll %[1]s", c.Device)
	}
	due := slices.DeleteFunc(c.Authority.Names(), func(name string) bool {
		id, _ := c.Authority.Identity(name)
		// Skip devices that renew by themselves: only the bridge knows when their certificates expire.
		return time.Until(id.Expires) > renewalDue || id.Role == bundle.Device && c.Authority.CheckSigner() == nil
	})
	if len(due) > 0 {
		return newFinding(Warning, "certificates that end within 30 days: %d, such as that of %s: run outvane renew --within 30", len(due), due[0])
	}
	return newFinding(OK, "%s is current", c.Authority.BrokerDir())
}
