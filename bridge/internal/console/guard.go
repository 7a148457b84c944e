package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/config"
)

const (
	maxBodyBytes = 1 << 20
	// clientTimeout is how long a client may take to send its body, or to take the next part of an answer.
	clientTimeout = 30 * time.Second
)

// isLoopback asks no resolver, whose answer could change.
func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (s *Server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		err := s.admit(r)
		if err == nil && origins.Check(r) != nil {
			err = &apiError{http.StatusForbidden, "forbidden", "the request comes from another site's page"}
		}
		if err != nil {
			if err.status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", `Basic realm="Outvane"`)
			}
			writeError(w, err)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		next.ServeHTTP(w, r)
	})
}

func (s *Server) admit(r *http.Request) *apiError {
	if s.o.TokenFile == "" {
		// Any web page can point a name of its own at 127.0.0.1, and then read the answers.
		if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return &apiError{http.StatusForbidden, "forbidden", "without --console-token-file, the console answers only as localhost or a loopback address"}
		}
		return nil
	}
	token, err := config.ReadSecret(s.o.TokenFile)
	if err != nil {
		s.log.Error().Err(err).Msg("the console refuses every request, because it cannot read its token")
		return &apiError{http.StatusServiceUnavailable, "unavailable", "the bridge cannot read the console's token"}
	}
	// Hashing first keeps the token's length out of the time that this takes.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(shownToken(r)))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
		return &apiError{http.StatusUnauthorized, "unauthorized", "give the console's token, as a bearer token or as the password"}
	}
	return nil
}

// shownToken also takes a password, which is all that a browser can ask for.
func shownToken(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
