package paymentwebhooks

import (
	"crypto/ed25519"
	"encoding/base64"
	"regexp"
	"strings"
	"time"
)

const publicPrefix = "whpk_"

var publicKeyForm = regexp.MustCompile(`^` + publicPrefix + `[A-Za-z0-9+/]{43}=$`)

// Secret is one of an endpoint's signing secrets. Printing it or encoding it as JSON hides Value.
type Secret struct {
	// Value is the whole secret, with its whsec_ prefix, or else a whpk_ public key.
	Value string `json:"-"`
	// ExpiresAt is the moment from which it verifies nothing. The zero time means never.
	ExpiresAt time.Time
}

func (Secret) String() string { return "paymentwebhooks.Secret{hidden}" }

// GoString hides the value from %#v too.
func (s Secret) GoString() string { return s.String() }

func (s Secret) key() []byte { return []byte(strings.TrimSpace(s.Value)) }

// isPublic keeps a public key, which anyone can know, from being taken for the key of an HMAC.
func (s Secret) isPublic() bool { return strings.HasPrefix(string(s.key()), publicPrefix) }

func (s Secret) publicKey() ed25519.PublicKey {
	raw, _ := base64.StdEncoding.DecodeString(string(s.key()[len(publicPrefix):])) // Its form has been checked.
	return raw
}

func checkSecrets(secrets []Secret) error {
	if len(secrets) == 0 {
		return ErrInvalidSecret.because("the list of secrets is empty")
	}
	for _, secret := range secrets {
		if len(secret.key()) == 0 {
			return ErrInvalidSecret.because("a secret is empty; is its variable set?")
		}
		if strings.Contains(secret.Value, ",") {
			return ErrInvalidSecret.because("a secret contains a comma; pass each one separately")
		}
		if secret.isPublic() && !publicKeyForm.Match(secret.key()) {
			return ErrInvalidSecret.because("a public key is not whole; copy the endpoint's public_key")
		}
	}
	return nil
}

func unexpired(secrets []Secret, now time.Time) ([]Secret, error) {
	if err := checkSecrets(secrets); err != nil {
		return nil, err
	}
	var live []Secret
	for _, secret := range secrets {
		if secret.ExpiresAt.IsZero() || now.Before(secret.ExpiresAt) {
			live = append(live, secret)
		}
	}
	if len(live) == 0 {
		return nil, ErrInvalidSecret.because("every secret has expired; add the current one")
	}
	return live, nil
}
