package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/config"
)

const (
	maxBodyBytes = 1 << 20
	// clientTimeout is how long a client may take to send its body, or to read the next part of a response.
	clientTimeout = 30 * time.Second
)

// isLoopback does no DNS lookup, since the result could change.
func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// securityHeaders are on every response. A page overrides the Content-Security-Policy, to allow its script and styles.
var securityHeaders = map[string]string{
	"Content-Security-Policy":      "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

var errNoToken = &apiError{http.StatusUnauthorized, "unauthorized", "give the console's token, as a bearer token or as the password"}

func (s *Server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		err := s.admit(r)
		if err == nil && origins.Check(r) != nil {
			err = &apiError{http.StatusForbidden, "forbidden", "the request comes from another site's page"}
		}
		switch {
		case err == nil:
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			next.ServeHTTP(w, r)
		case err == errNoToken && wantsPage(r):
			http.Redirect(w, r, signInPath+"?"+url.Values{"next": {r.URL.RequestURI()}}.Encode(), http.StatusSeeOther)
		default:
			if err == errNoToken && r.Header.Get("Sec-Fetch-Mode") == "" { // a browser would prompt, and keep the token past a sign-out
				w.Header().Set("WWW-Authenticate", `Basic realm="Outvane"`)
			}
			writeError(w, err)
		}
	})
}

func wantsPage(r *http.Request) bool {
	return r.Method == http.MethodGet && (strings.Contains(r.Header.Get("Accept"), "text/html") || r.Header.Get("Outvane-Refresh") != "")
}

// isPublic is true for the routes needed to sign in and out. It compares routes and not paths,
// since another method on the same path may reach a page.
func (s *Server) isPublic(r *http.Request) bool {
	_, route := s.Handler(r)
	return slices.Contains([]string{"GET " + signInPath, "POST " + signInPath, "POST " + signOutPath, "GET /assets/{name}"}, route)
}

func (s *Server) admit(r *http.Request) *apiError {
	if s.o.TokenFile == "" {
		// DNS rebinding: any web page can point a name of its own at 127.0.0.1, and then read the responses.
		if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return &apiError{http.StatusForbidden, "forbidden", "without --console-token-file, the console answers only as localhost or a loopback address"}
		}
		return nil
	}
	if s.isPublic(r) {
		return nil
	}
	token, err := s.token()
	if err == nil && !sameToken(token, requestToken(r)) && !s.sessions.valid(token, sessionOf(r, token)) {
		return errNoToken
	}
	return err
}

// token reads the token file. It returns "" if the console has no token.
func (s *Server) token() (string, *apiError) {
	if s.o.TokenFile == "" {
		return "", nil
	}
	token, err := readToken(s.o.TokenFile)
	if err != nil {
		s.log.Error().Err(err).Msg("the console refuses every request, because it cannot read its token")
		return "", &apiError{http.StatusServiceUnavailable, "unavailable", "the bridge cannot read the console's token"}
	}
	return token, nil
}

// minTokenLength replaces a limit on wrong guesses. Anyone could exhaust such a limit to lock
// others out, and it would not stop the holder of a cookie from testing guesses offline.
const minTokenLength = 16

func readToken(path string) (string, error) {
	token, err := config.ReadSecret(path)
	if err == nil && len(token) < minTokenLength {
		return "", fmt.Errorf("%s holds a token of under %d characters, which could be guessed: make one with openssl rand -hex 32", path, minTokenLength)
	}
	return token, err
}

// sameToken compares hashes, so that its timing does not reveal the token's length.
func sameToken(token, given string) bool {
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// requestToken returns the request's bearer token or its basic-auth password, which is all that some clients can send.
func requestToken(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
