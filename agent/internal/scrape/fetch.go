package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/topics"
)

const (
	// maxBodyBytes bounds the work of one scrape. The body is never held whole.
	maxBodyBytes = 8 << 20
	// accept asks for the text format, with names as the program spells them.
	accept = "text/plain;version=1.0.0;escaping=allow-utf-8,text/plain;version=0.0.4;q=0.9,*/*;q=0.1"
)

// A scrape is of this one server, so it takes no proxy and follows no redirect. Between scrapes it holds no connection.
var client = http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A failure has a reason, which leaves the device, and an error, which goes only to the agent's log.
type failure struct {
	reason topics.ScrapeFailure
	error
}

func failf(reason topics.ScrapeFailure, format string, args ...any) *failure {
	return &failure{reason, fmt.Errorf(format, args...)}
}

func (c Config) fetch(ctx context.Context, timeout time.Duration) (map[string]topics.ScrapedMetric, *failure) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	metrics, err := c.get(ctx, timeout)
	if err != nil && ctx.Err() != nil {
		return nil, failf(topics.ScrapeTimeout, "the answer took over %s: raise the target's timeout", timeout)
	}
	return metrics, err
}

func (c Config) get(ctx context.Context, timeout time.Duration) (map[string]topics.ScrapedMetric, *failure) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL, nil)
	if err != nil {
		return nil, unreachable(err)
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Set("User-Agent", "outvane-agent/"+version.String())
	request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", strconv.FormatFloat(timeout.Seconds(), 'f', -1, 64))
	response, err := client.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	switch status, encoding := response.StatusCode, response.Header.Get("Content-Encoding"); {
	case status >= 300 && status < 400:
		return nil, failf(topics.ScrapeBadStatus, "HTTP status %d is a redirect, and none is followed: give the url that it leads to", status)
	case status != http.StatusOK:
		return nil, failf(topics.ScrapeBadStatus, "HTTP status %d", status)
	case encoding != "" && encoding != "identity":
		return nil, failf(topics.ScrapeMalformed, "the answer has the encoding %.40q, and plain text was asked for", encoding)
	case response.ContentLength > maxBodyBytes:
		return nil, bodyTooLarge()
	}
	metrics, failed := parse(&limitedBody{Reader: response.Body}, c.takes)
	if kind := response.Header.Get("Content-Type"); failed != nil && failed.reason == topics.ScrapeMalformed && !strings.HasPrefix(kind, "text/plain") {
		failed.error = fmt.Errorf("the answer is %.80q, and not Prometheus's text format: check the url's path: %w", kind, failed.error)
	}
	return metrics, failed
}

// unreachable keeps a secret in the URL out of the log.
func unreachable(err error) *failure {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return &failure{topics.ScrapeUnreachable, err}
}

// limitedBody fails past the limit. io.LimitReader would end there, as if that were all.
type limitedBody struct {
	io.Reader
	read int
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.read += n; b.read > maxBodyBytes {
		return n, bodyTooLarge()
	}
	return n, err
}

func bodyTooLarge() *failure {
	return failf(topics.ScrapeTooLarge, "the answer has over %d MiB: have the exporter serve less", maxBodyBytes>>20)
}
