"""Check a conversion webhook's caBundle, which must contain a certificate for the CRD to become Established."""

import base64
import re
from contextlib import suppress

from aggregator.kube.crd.spec import Conversion

CA_BUNDLE_PATH = ("spec", "conversion", "webhook", "clientConfig", "caBundle")
_PEM_CERTIFICATE = re.compile(rb"^-----BEGIN CERTIFICATE-----\s*\n([^-]+)\n-----END CERTIFICATE-----", re.MULTILINE)


def has_invalid_ca_bundle(conversion: Conversion) -> bool:
    """Return whether the webhook has a caBundle in which no PEM certificate can be parsed.

    Such a CRD gets the reason InvalidCABundle (apiextensions-apiserver
    pkg/controller/establish/establishing_controller.go, EstablishingController.sync).
    """
    config = conversion.webhook.client_config
    if conversion.strategy != "Webhook" or not config:
        return False
    try:
        bundle = base64.b64decode(config.ca_bundle.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        return False  # invalid base64 fails the create, which `check_spec` reports
    return bool(bundle) and not any(map(_is_certificate, _PEM_CERTIFICATE.findall(bundle)))


def _is_certificate(encoded_der: bytes) -> bool:
    import ssl  # few CRDs have a certificate, so most commands need not load OpenSSL

    with suppress(ValueError, ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=base64.b64decode(encoded_der))
        return True
    return False
