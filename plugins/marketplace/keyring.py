"""An operator's private keys, which are found by the public keys that the root names."""

from dataclasses import dataclass
from pathlib import Path

from ...kernel import keys
from ...kernel.errors import BadInput, Refused
from ...kernel.home import Home


@dataclass(frozen=True)
class Keyring:
    folder: Path

    @classmethod
    def beside(cls, published: Path, home: Home, chosen: Path | None) -> "Keyring":
        folder = (chosen or home.path / "marketplace-keys").resolve()
        if folder.is_relative_to(published.resolve()):
            raise BadInput(
                f"The private keys in {folder} would be published with {published}.",
                "Give the marketplace a folder of its own, or name another with --keys.",
            )
        return cls(folder)

    def path(self, kind: str, public: str) -> Path:
        """`kind` is `root` or `index`."""
        return self.folder / f"{kind}-{keys.fingerprint(public).removeprefix('sha256:')[:16]}.key"

    def generate(self, kind: str) -> keys.PrivateKey:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        key = keys.generate()
        keys.save_private(self.path(kind, keys.public_key(key)), key)
        return key

    def find(self, kind: str, public: str) -> keys.PrivateKey | None:
        path = self.path(kind, public)
        if not path.exists():
            return self._find_plainly_named(kind, public)
        key = keys.load_private(path)
        if keys.public_key(key) != public:
            raise Refused(f"{path} holds another key than its name says.", "Restore it.")
        return key

    def _find_plainly_named(self, kind: str, public: str) -> keys.PrivateKey | None:
        """CI writes its secret to `index.key`, and need not know the fingerprint."""
        path = self.folder / f"{kind}.key"
        key = keys.load_private(path) if path.exists() else None
        return key if key and keys.public_key(key) == public else None

    def require(self, kind: str, public: str) -> keys.PrivateKey:
        if key := self.find(kind, public):
            return key
        if_lost = "`ooo marketplace rotate` replaces it" if kind == "index" else "start a new one"
        raise Refused(
            f"This takes the marketplace's {kind} key, and {self.path(kind, public)} is missing.",
            f"Put it there, or name its folder with --keys. If it is lost, {if_lost}.",
        )
