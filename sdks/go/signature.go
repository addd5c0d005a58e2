// Package paymentwebhooks verifies Payment Webhooks deliveries with the standard library alone.
package paymentwebhooks

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const toleranceSeconds = 300

// Verify returns the event in an authentic, fresh delivery, or an error that wraps a [Code].
// The body is the request's bytes, exactly as received.
func Verify(body []byte, header http.Header, secrets ...Secret) (*Event, error) {
	return VerifyAt(time.Now(), body, header, secrets...)
}

// VerifyAt is [Verify] with the clock replaced, for tests.
func VerifyAt(now time.Time, body []byte, header http.Header, secrets ...Secret) (*Event, error) {
	live, err := unexpired(secrets, now)
	if err != nil {
		return nil, err
	}
	if len(body) == 0 {
		return nil, ErrBodyNotRaw.because("the body is empty; has a framework already read or parsed it?")
	}
	claim, err := readClaim(header)
	if err != nil {
		return nil, err
	}
	body = claim.eventIn(body)
	if !slices.ContainsFunc(live, func(secret Secret) bool { return signedBy(secret, claim, body) }) {
		return nil, ErrSignatureMismatch.because("no signature matches; use this endpoint's " +
			"whole, unexpired secret, and the body exactly as it was received")
	}
	// Checked after the signature, so that this error means a replay or a wrong clock, never noise.
	if err := checkAge(now.Unix() - claim.timestamp); err != nil {
		return nil, err
	}
	if leadingID(body) != claim.id {
		return nil, ErrIDMismatch.because("%s is not the id that the signed body starts with", idHeader)
	}
	return parseEvent(body)
}

// Sign returns the headers that make body verify, for testing a handler. Expiry is ignored.
func Sign(body []byte, secrets ...Secret) (http.Header, error) {
	return SignAt(time.Now(), body, secrets...)
}

// SignAt is [Sign] with the clock replaced.
func SignAt(now time.Time, body []byte, secrets ...Secret) (http.Header, error) {
	if err := checkSecrets(secrets); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(secrets, Secret.isPublic) {
		return nil, ErrInvalidSecret.because("a public key cannot sign; test your handler with a secret")
	}
	id := leadingID(body)
	if id == "" {
		return nil, ErrMalformedBody.because(`the body must start with {"id":"<uuid>", without spaces`)
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signature := "t=" + timestamp
	for _, secret := range secrets {
		signature += ",v1=" + hex.EncodeToString(digest(secret, now.Unix(), body))
	}
	return http.Header{idHeader: {id}, timestampHeader: {timestamp}, signatureHeader: {signature}}, nil
}

func signedBy(secret Secret, claim *claim, body []byte) bool {
	if secret.isPublic() {
		signed := fmt.Appendf(nil, "%s.%d.%s", claim.id, claim.timestamp, body)
		return slices.ContainsFunc(claim.ed25519, func(sent []byte) bool {
			return ed25519.Verify(secret.publicKey(), signed, sent)
		})
	}
	expected := digest(secret, claim.timestamp, body)
	return slices.ContainsFunc(claim.signatures, func(sent []byte) bool { return hmac.Equal(expected, sent) })
}

func digest(secret Secret, timestamp int64, body []byte) []byte {
	mac := hmac.New(sha256.New, secret.key())
	fmt.Fprintf(mac, "t=%d.", timestamp)
	mac.Write(body)
	return mac.Sum(nil)
}

func checkAge(seconds int64) error {
	direction := "past"
	if seconds < 0 {
		seconds, direction = -seconds, "future"
	}
	if seconds > toleranceSeconds {
		return ErrTimestampOutOfRange.because(
			"the timestamp is %d s in the %s, and the limit is %d s; check this machine's clock",
			seconds, direction, toleranceSeconds)
	}
	return nil
}
