package remotewrite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/version"
)

const (
	maxAnswerBytes = 16 << 10
	maxDetailRunes = 300
)

var protocolHeader = http.Header{
	"Content-Type":                      {"application/x-protobuf"},
	"Content-Encoding":                  {"snappy"},
	"X-Prometheus-Remote-Write-Version": {"0.1.0"},
	"User-Agent":                        {"outvane-bridge/" + version.String()},
}

func (s *Sink) newRequest(ctx context.Context, method string, body []byte) (req *http.Request, secrets []string, err error) {
	if req, err = http.NewRequestWithContext(ctx, method, s.config.URL, bytes.NewReader(body)); err != nil {
		return nil, nil, withoutURL(err)
	}
	if method == http.MethodPost {
		maps.Copy(req.Header, protocolHeader)
	}
	// This is not sent. It lets net/http try again when an idle connection has gone dead.
	req.Header["Idempotency-Key"] = nil
	secrets, err = s.config.authorize(req)
	return req, secrets, err
}

func (s *Sink) post(ctx context.Context, body []byte) answer {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) {
		if !conn.Reused {
			s.evidence.changes.Add(1)
		}
	}})
	req, secrets, err := s.newRequest(ctx, http.MethodPost, body)
	if err != nil {
		return answer{reason: "the bridge cannot read its secret for the history store", detail: err.Error()}
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return answer{reason: "the bridge cannot reach the history store", detail: redact(withoutURL(err).Error(), secrets)}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	if err != nil { // a truncated response must not get a record rejected
		return answer{reason: "the history store's answer broke off", detail: redact(err.Error(), secrets)}
	}
	a := interpret(resp.StatusCode, resp.Header.Get("Content-Type"), string(text))
	a.detail = redact(string(text), secrets)
	// Devices get the response's text only if it is about their records. The path is redacted too, since some services keep a key in it.
	if a.outcome != accepted && a.outcome != unavailable {
		if len(req.URL.Path) > 1 {
			secrets = append(secrets, req.URL.Path)
		}
		a.bodyText = input.Line(redact(string(text), secrets), maxDetailRunes)
	}
	a.victoria = resp.Header.Get(victoriaHeader) != ""
	a.shape = fmt.Sprint(resp.StatusCode, resp.Header["Content-Type"], resp.Header["Server"], a.victoria, len(text) > 0)
	return a
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// redact is for receivers and proxies that quote the request in their errors.
func redact(text string, secrets []string) string {
	var pairs []string
	// The longest first, as one secret may begin with another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if secret != "" {
			pairs = append(pairs, secret, "***")
		}
	}
	return fmt.Sprintf("%.*s", maxDetailRunes, strings.TrimSpace(strings.NewReplacer(pairs...).Replace(text)))
}
