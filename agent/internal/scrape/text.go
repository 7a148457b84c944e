package scrape

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file reads one line of Prometheus's text format, versions 0.0.4 and 1.0.0, or of OpenMetrics.

type label struct{ name, value string }

// series is one line. Its texts may be parts of that line.
type series struct {
	name   string
	labels []label
	value  float64
}

// A lexer is what is left of a line.
type lexer string

func (l *lexer) skipSpace() { *l = lexer(strings.TrimLeft(string(*l), " \t")) }

// skip passes over text, if that comes next.
func (l *lexer) skip(text string) bool {
	l.skipSpace()
	rest, found := strings.CutPrefix(string(*l), text)
	*l = lexer(rest)
	return found
}

func (l *lexer) take(n int) (text string) {
	text, *l = string((*l)[:n]), (*l)[n:]
	return text
}

// bareName returns the name without quotes that comes next, if any. Only a metric's may have colons.
func (l *lexer) bareName(colons bool) string {
	l.skipSpace()
	n := 0
	for ; n < len(*l); n++ {
		c := (*l)[n]
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z'; !letter && c != '_' && (c != ':' || !colons) && (c < '0' || c > '9' || n == 0) {
			break
		}
	}
	return l.take(n)
}

func (l *lexer) word() string {
	l.skipSpace()
	if n := strings.IndexAny(string(*l), " \t"); n >= 0 {
		return l.take(n)
	}
	return l.take(len(*l))
}

// As in Prometheus, any other backslash stands for itself.
var unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")

// quoted reads the rest of a string whose opening quote has been read.
func (l *lexer) quoted() (string, error) {
	escaped := false
	for n := 0; n < len(*l); n++ {
		switch (*l)[n] {
		case '\\':
			n, escaped = n+1, true
		case '"':
			text := l.take(n + 1)[:n]
			if !utf8.ValidString(text) {
				return "", fmt.Errorf("%.40q is not UTF-8", text)
			}
			if escaped {
				text = unescaper.Replace(text)
			}
			return text, nil
		}
	}
	return "", errors.New("a quote is not closed")
}

func (l *lexer) expected(what string) error {
	return fmt.Errorf("expected %s at %.40q", what, string(*l))
}

// readRest reads the labels and the value. It starts after the name, or at the brace if the name is inside the braces.
// A timestamp or an exemplar is passed over.
func (s *series) readRest(l *lexer) error {
	if l.skip("{") {
		for !l.skip("}") {
			if err := s.readLabel(l); err != nil {
				return err
			}
			if !l.skip(",") && !strings.HasPrefix(string(*l), "}") {
				return l.expected("a comma or }")
			}
		}
	}
	if s.name == "" {
		return l.expected("a metric's name")
	}
	value := l.word()
	var err error
	// ParseFloat accepts hexadecimal numbers, which the text format does not have.
	if s.value, err = strconv.ParseFloat(value, 64); err != nil || strings.ContainsAny(value, "pP_") {
		return fmt.Errorf("%.40q is not a number", value)
	}
	for words := 0; !l.skip("#") && *l != ""; words++ {
		word := l.word()
		if _, err := strconv.ParseFloat(word, 64); err != nil || words > 0 {
			return fmt.Errorf("%.40q follows the value", word)
		}
	}
	return nil
}

func (s *series) readLabel(l *lexer) (err error) {
	name := l.bareName(false)
	if name == "" {
		if !l.skip(`"`) {
			return l.expected("a label's name")
		}
		if name, err = l.quoted(); err != nil {
			return err
		}
		if l.skipSpace(); s.name == "" && !strings.HasPrefix(string(*l), "=") {
			s.name = name
			return nil
		}
	}
	if !l.skip("=") || !l.skip(`"`) {
		return l.expected(`="`)
	}
	value, err := l.quoted()
	s.labels = append(s.labels, label{name, value})
	return err
}
