package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText reads a file that a person may have saved with a byte-order mark.
func ReadText(path string) ([]byte, error) { return ReadLongText(path, maxFileBytes) }

// ReadLongText is [ReadText] for a file that may have up to limit bytes.
func ReadLongText(path string, limit int64) ([]byte, error) {
	data, err := readUpTo(path, limit)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// CheckUTF8 refuses a text from [ReadText] that is not UTF-8, and names the line if it can.
func CheckUTF8(text []byte) error {
	if err := checkNoNUL(text); err != nil {
		return err
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return fmt.Errorf("line %d: is not UTF-8, but perhaps Latin-1 or Windows-1252: save the file as UTF-8", number)
		}
	}
	return nil
}

// checkNoNUL refuses NUL bytes, which mean UTF-16, UTF-32 or a binary file.
func checkNoNUL(text []byte) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return errors.New("holds NUL bytes, as UTF-16 and binary files do: save it as UTF-8 text")
	}
	return nil
}

// ReadSecret reads a password or token, without the white space around it.
func ReadSecret(path string) (string, error) {
	text, err := ReadText(path)
	if err != nil {
		return "", err
	}
	if err := checkNoNUL(text); err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	secret := strings.TrimSpace(string(text))
	if secret == "" || strings.ContainsAny(secret, "\r\n") {
		return "", fmt.Errorf("%s must hold the secret alone, on one line", path)
	}
	return secret, nil
}
