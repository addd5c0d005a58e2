package paymentwebhooks

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"regexp"
	"slices"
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

// Sent beside a body that is the event's data alone: the bytes that come before the data in the
// whole event, in base64, and the signatures of that whole event.
const (
	envelopeHeader          = "X-Webhook-Envelope"
	envelopeSignatureHeader = "X-Webhook-Envelope-Signature"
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
	envelope   []byte
}

// eventIn returns the whole event, which is what the signatures are of.
func (c *claim) eventIn(body []byte) []byte {
	if len(c.envelope) == 0 {
		return body
	}
	return slices.Concat(c.envelope, body, []byte("}"))
}

func readClaim(header http.Header) (*claim, error) {
	id, err := headerValue(header, idHeader)
	if err != nil {
		return nil, err
	}
	if !uuidForm.MatchString(id) {
		return nil, ErrMalformedHeader.because("%s is not a UUID", idHeader)
	}

	var envelope []byte
	name, standardName := signatureHeader, standardHeader
	if joinedLines(header, envelopeHeader) != "" {
		if envelope, err = readEnvelope(header); err != nil {
			return nil, err
		}
		name, standardName = envelopeSignatureHeader, envelopeSignatureHeader
	}

	signature, err := headerValue(header, name)
	if err != nil {
		return nil, err
	}
	times, signatures := splitSignature(signature)
	if len(times) != 1 || !secondsForm.MatchString(times[0]) {
		return nil, ErrMalformedHeader.because("%s needs exactly one t, in Unix seconds", name)
	}

	stated, err := headerValue(header, timestampHeader)
	if err != nil {
		return nil, err
	}
	if stated != times[0] {
		return nil, ErrMalformedHeader.because("%s differs from the t in %s", timestampHeader, name)
	}
	if len(signatures) == 0 {
		return nil, ErrMalformedHeader.because("%s has no v1 of 64 hex digits", name)
	}
	timestamp, _ := strconv.ParseInt(stated, 10, 64) // Twelve digits always fit.
	return &claim{id, timestamp, signatures, ed25519Signatures(joinedLines(header, standardName)), envelope}, nil
}

func readEnvelope(header http.Header) ([]byte, error) {
	encoded, err := headerValue(header, envelopeHeader)
	if err != nil {
		return nil, err
	}
	envelope, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, ErrMalformedHeader.because("%s is not base64", envelopeHeader)
	}
	return envelope, nil
}

func ed25519Signatures(value string) (signatures [][]byte) {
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
