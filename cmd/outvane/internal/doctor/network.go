package doctor

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
)

const networkTimeout = time.Minute

func (c *checker) dns(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, networkTimeout)
	defer cancel()
	addresses, err := c.endpoint.LookupHost(ctx)
	if err != nil {
		return newFinding(Broken, "%v: check the name, and this machine's resolver", err)
	}
	return newFinding(OK, "%s", strings.Join(addresses, ", "))
}

func (c *checker) tcp(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, networkTimeout)
	defer cancel()
	conn, err := c.endpoint.DialTCP(ctx)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return newFinding(Broken, "nothing listens on %s: start the broker, and check its log and port", c.endpoint.URL.Host)
	} else if err != nil {
		return newFinding(Broken, "%v: check the route, and that every firewall lets the port %s through", err, c.endpoint.URL.Port())
	}
	defer conn.Close()
	return newFinding(OK, "%s answers", conn.RemoteAddr())
}

func (c *checker) tls(ctx context.Context) Finding {
	if c.endpoint.TLS == nil {
		return newFinding(Warning, "the link is not encrypted: beyond a trial, use mqtts://")
	}
	if c.bundleExpired {
		return newFinding(Skipped, "only the agent has a certificate to try")
	}
	err := c.endpoint.ProbeTLS(ctx)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch refused := op != nil && op.Op == "remote error"; {
	case err == nil:
		return newFinding(OK, "the broker is genuine, and takes this client")
	case mqtt.Revoked(err) && c.endpoint.Bundle.Role == bundle.Join:
		return newFinding(Warning, "the broker is genuine, and says that this join file is revoked: only a device that has joined already can connect")
	case mqtt.Revoked(err):
		return newFinding(Broken, "the broker says that this certificate is revoked, so its name was retired: run outvane enroll for a new bundle")
	case wrongName:
		return newFinding(Broken, "%v: use one of its names, or add this one with outvane init --host, and reload the broker", err)
	case unknownAuthority && c.endpoint.Bundle.CA != "":
		return newFinding(Broken, "the broker's certificate is not from the bundle's authority: check the port, and that the broker and the bundle are from the same outvane init")
	case refused && c.endpoint.Certificate() == nil:
		return newFinding(Broken, "the broker refuses a client with no certificate (%v): give --bundle", op.Err)
	case refused:
		return newFinding(Broken, "the broker refuses this certificate (%v): check the broker's clock, and that its cafile and crlfile are of this certificate's authority", op.Err)
	}
	return newFinding(Broken, "%v: see the broker's log", err)
}

// revocation connects with a revoked serial number, since nothing else shows that the broker's CRL is old or empty.
func (c *checker) revocation(ctx context.Context) Finding {
	revokedBundle, revoked, err := c.Authority.RevokedTestBundle()
	if !revoked {
		return newFinding(OK, "nothing is revoked")
	}
	var endpoint mqtt.Endpoint
	if err == nil {
		endpoint, err = mqtt.Broker{URL: c.endpoint.URL.String(), Plaintext: c.Broker.Plaintext, InMemory: &revokedBundle}.Resolve()
	}
	if err == nil {
		err = endpoint.ProbeTLS(ctx)
	}
	switch {
	case mqtt.Revoked(err):
		return newFinding(OK, "the broker refuses what was revoked last")
	case err == nil:
		return newFinding(Broken, "the broker still admits a revoked certificate: give it %s, reload it, and run outvane retire again", c.Authority.BrokerDir())
	}
	return newFinding(Broken, "%v: see the broker's log", err)
}

func (c *checker) clock(context.Context) Finding {
	now := time.Now().UTC()
	if !input.PlausibleTime(now) {
		return newFinding(Warning, "it says %s; the agent dates its records by the bridge's clock, but other programs cannot: switch on NTP", now.Format(time.DateTime))
	}
	return newFinding(OK, "%s UTC", now.Format(time.DateTime))
}
