"""Generates certificates. Like those of older clusters, they have no Authority Key Identifier."""

import base64
import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import NameOID

_LOOPBACK_NAMES = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]


class Certificate:
    """A loopback server and client certificate with its key. It is self-signed if `issuer` is None."""

    def __init__(self, name, issuer=None, *, group=None, is_ca=False, lifetime_seconds=3600):
        self._key = ec.generate_private_key(ec.SECP256R1())
        attributes = [x509.NameAttribute(NameOID.COMMON_NAME, name)]
        if group:
            attributes.append(x509.NameAttribute(NameOID.ORGANIZATION_NAME, group))
        self._subject = x509.Name(attributes)
        issuer = issuer or self
        current_time = datetime.now(UTC).replace(microsecond=0)
        self.expires_at = current_time + timedelta(seconds=lifetime_seconds)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(self._subject)
            .issuer_name(issuer._subject)
            .public_key(self._key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(current_time - timedelta(hours=1))
            .not_valid_after(self.expires_at)
            .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName(_LOOPBACK_NAMES), critical=False)
            .sign(issuer._key, hashes.SHA256())
        )
        self.pem = certificate.public_bytes(Encoding.PEM).decode()
        self.key_pem = self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()

    def write(self, stem):
        """Write STEM.crt and STEM.key, and return their paths."""
        certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
        certificate.write_text(self.pem)
        key.write_text(self.key_pem)
        return certificate, key


def encode_base64(text):
    """Encode text for one of a kubeconfig's `-data` fields."""
    return base64.b64encode(text.encode()).decode()
