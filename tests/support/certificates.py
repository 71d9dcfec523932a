"""Certificates for servers on loopback."""

import subprocess


def certificate(folder, name):
    """Its own authority."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    extensions = ("subjectAltName=IP:127.0.0.1", "basicConstraints=critical,CA:FALSE")
    options = [word for each in extensions for word in ("-addext", each)]
    argv = ["openssl", *words.split(), *options, "-out", cert, "-keyout", key]
    subprocess.run(argv, check=True, capture_output=True)
    return str(cert), str(key)
