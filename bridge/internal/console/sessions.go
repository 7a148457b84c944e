package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	sessionLifetime = 30 * 24 * time.Hour
	ticketLifetime  = time.Minute
	// maxRemembered bounds the tickets, and the sessions that were signed out of.
	maxRemembered = 10_000
)

// sessions are signed with the token and not stored, so they survive a restart, are valid on every
// replica, and all end when the token changes.
type sessions struct {
	now func() time.Time

	mu sync.Mutex
	// tickets are the unused one-time sign-in codes, and ended the sessions that were signed out of.
	tickets, ended expiring
}

// expiring is a set whose members each have an expiry time.
type expiring map[string]time.Time

func (e expiring) add(member string, expiry, now time.Time) bool {
	maps.DeleteFunc(e, func(_ string, expiry time.Time) bool { return expiry.Before(now) })
	if len(e) >= maxRemembered {
		return false
	}
	e[member] = expiry
	return true
}

func newSessions(now func() time.Time) *sessions {
	return &sessions{now: now, tickets: expiring{}, ended: expiring{}}
}

func sign(token, text string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("outvane console " + text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// begin returns a new session's cookie value: its signature, its expiry time and a random part.
func (s *sessions) begin(token string) string {
	claim := strconv.FormatInt(s.now().Add(sessionLifetime).Unix(), 10) + "." + rand.Text()
	return sign(token, claim) + "." + claim
}

func (s *sessions) valid(token, session string) bool {
	signature, claim, _ := strings.Cut(session, ".")
	seconds, _, _ := strings.Cut(claim, ".")
	expiry, _ := strconv.ParseInt(seconds, 10, 64) // an invalid time gives 0, which counts as expired
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ended := s.ended[session]
	return hmac.Equal([]byte(signature), []byte(sign(token, claim))) && s.now().Unix() < expiry && !ended
}

func (s *sessions) end(session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended.add(session, s.now().Add(sessionLifetime), s.now())
}

func (s *sessions) newTicket(token string) (ticket string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ticket = rand.Text()
	return ticket, s.tickets.add(sign(token, ticket), s.now().Add(ticketLifetime), s.now())
}

func (s *sessions) useTicket(token, ticket string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := sign(token, ticket)
	expiry := s.tickets[key]
	delete(s.tickets, key)
	return s.now().Before(expiry)
}
