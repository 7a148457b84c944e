package localapi

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// guard stands in on TCP for the socket's file permissions.
func guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case token != "" && !hasBearerToken(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, refuse(http.StatusUnauthorized, "Authorization: send the agent's API token, as in Bearer TOKEN"))
		case token == "" && fromWebPage(r):
			writeError(w, refuse(http.StatusForbidden, "Origin: web pages may not use this API"))
		case token == "" && !namesLoopback(r.Host):
			// A page whose own name was rebound to 127.0.0.1 looks same-origin, but still sends that name.
			writeError(w, refuse(http.StatusForbidden, "Host: use 127.0.0.1, [::1] or localhost in the URL"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hasBearerToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(strings.TrimSpace(given)), []byte(token)) == 1
}

// fromWebPage lets through an address that a person typed into a browser.
func fromWebPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return r.Header.Get("Origin") != "" || site != "" && site != "none"
}

func namesLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return host == "" || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || net.ParseIP(host).IsLoopback()
}
