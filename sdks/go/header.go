package paymentwebhooks

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	idHeader        = "X-Webhook-Id"
	timestampHeader = "X-Webhook-Timestamp"
	signatureHeader = "X-Webhook-Signature"
	standardHeader  = "webhook-signature"
	maxHeaderLength = 4096
	uuidPattern     = `[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`
)

var (
	uuidForm    = regexp.MustCompile(`^` + uuidPattern + `$`)
	secondsForm = regexp.MustCompile(`^(?:0|[1-9][0-9]{0,11})$`)
	v1aForm     = regexp.MustCompile(`v1a,([A-Za-z0-9+/]{86}==)`)
)

// claim is what the headers say, well formed but not yet trusted.
type claim struct {
	id         string
	timestamp  int64
	signatures [][]byte
	ed25519    [][]byte
}

func readClaim(header http.Header) (*claim, error) {
	id, err := headerValue(header, idHeader)
	if err != nil {
		return nil, err
	}
	if !uuidForm.MatchString(id) {
		return nil, ErrMalformedHeader.because("%s is not a UUID", idHeader)
	}

	signature, err := headerValue(header, signatureHeader)
	if err != nil {
		return nil, err
	}
	times, signatures := splitSignature(signature)
	if len(times) != 1 || !secondsForm.MatchString(times[0]) {
		return nil, ErrMalformedHeader.because("%s needs exactly one t, in Unix seconds", signatureHeader)
	}

	stated, err := headerValue(header, timestampHeader)
	if err != nil {
		return nil, err
	}
	if stated != times[0] {
		return nil, ErrMalformedHeader.because("%s differs from the t in %s", timestampHeader, signatureHeader)
	}
	if len(signatures) == 0 {
		return nil, ErrMalformedHeader.because("%s has no v1 of 64 hex digits", signatureHeader)
	}
	timestamp, _ := strconv.ParseInt(stated, 10, 64) // Twelve digits always fit.
	return &claim{id, timestamp, signatures, ed25519Signatures(header)}, nil
}

func ed25519Signatures(header http.Header) (signatures [][]byte) {
	value := joinedLines(header, standardHeader)
	for _, match := range v1aForm.FindAllStringSubmatch(value[:min(len(value), maxHeaderLength)], -1) {
		raw, _ := base64.StdEncoding.DecodeString(match[1]) // Its form has been checked.
		signatures = append(signatures, raw)
	}
	return signatures
}

// splitSignature skips other parts, so that the service can add a scheme without breaking receivers.
func splitSignature(value string) (times []string, signatures [][]byte) {
	for _, part := range strings.Split(value, ",") {
		part = strings.Trim(part, " \t")
		if seconds, ok := strings.CutPrefix(part, "t="); ok {
			times = append(times, seconds)
		} else if digits, ok := strings.CutPrefix(part, "v1="); ok {
			if raw, err := hex.DecodeString(digits); err == nil && len(raw) == sha256.Size {
				signatures = append(signatures, raw)
			}
		}
	}
	return times, signatures
}

// joinedLines avoids Header.Get, which misses repeats and the lower-case keys of serverless events.
func joinedLines(header http.Header, name string) string {
	var lines []string
	for key, values := range header {
		if strings.EqualFold(key, name) {
			lines = append(lines, values...)
		}
	}
	return strings.Join(lines, ",")
}

func headerValue(header http.Header, name string) (string, error) {
	value := joinedLines(header, name)
	if utf8.RuneCountInString(value) > maxHeaderLength {
		return "", ErrMalformedHeader.because("%s is longer than %d characters", name, maxHeaderLength)
	}
	if value = strings.Trim(value, " \t"); value == "" {
		return "", ErrMalformedHeader.because("%s is missing", name)
	}
	return value, nil
}
