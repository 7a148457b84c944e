package checks

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
)

const maxReplyBytes = 64 << 10

// A probe tries a check once. Nil means that it passed.
type probe func(ctx context.Context) error

func socketProbe(network, address string) probe {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return err
		}
		conn.Close()
		return nil
	}
}

func httpProbe(address string) probe {
	// The check is of this one server, so it takes no proxy and follows no redirect.
	client := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxReplyBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return withoutURL(err)
		}
		response, err := client.Do(request)
		if err != nil {
			return withoutURL(err)
		}
		response.Body.Close()
		if response.StatusCode < 200 || response.StatusCode > 399 {
			return safeErrorf("HTTP status %d", response.StatusCode)
		}
		return nil
	}
}

// withoutURL keeps a secret in a URL out of the log, and of a check's published output.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
