"""An operator and a user, called in this process, for tests with many steps."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ouroboros.firewall.call import Caller
from ouroboros.kernel import keys
from ouroboros.kernel.config import load_configuration
from ouroboros.kernel.home import Home
from ouroboros.kernel.store import open_store
from ouroboros.plugins.installed import entries_at, load_plugin
from ouroboros.plugins.manage import marketplaces
from ouroboros.plugins.manage.admission import Allowances
from ouroboros.plugins.manage.install import Installer
from ouroboros.plugins.manage.marketplace_operator import Operator
from ouroboros.plugins.marketplace import site as sites
from ouroboros.plugins.marketplace.keyring import Keyring
from ouroboros.plugins.marketplace.metadata import fingerprint, role_key
from ouroboros.plugins.packaging.fetching import no_bar
from ouroboros.plugins.packaging.maintainers import MAINTAINERS_FILE
from ouroboros.plugins.packaging.package import pack, with_key
from ouroboros.plugins.signer import Signer
from ouroboros.plugins.stored import FORMAT
from support.plugins import write_plugin


class Person:
    """`told` holds what they were told."""

    present = False

    def __init__(self, home):
        self.home, self.told = Home(home), []
        self.home.create()

    def tell(self, text):
        self.told.append(text)

    def do(self, work):
        async def session():
            settings = load_configuration(self.home).settings
            async with open_store(self.home.events) as store:
                return await work(Caller(self.home.path, self.home, settings, store, self, True))

        # In a thread, since Playwright keeps a loop running in this one.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, session()).result()

    def add(self, name, address, fingerprint=None, ref=None):
        options = {"ref": ref, "fingerprint": fingerprint, "bar": no_bar}
        return self.do(lambda it: marketplaces.add_marketplace(name, str(address), it, **options))

    def refresh(self, name="acme"):
        for failure in self.do(lambda it: marketplaces.refresh([name], it)).values():
            raise failure

    def install(self, text, **allowed):
        async def work(caller):
            installer = Installer(caller, Allowances(**allowed), no_bar)
            return await installer.install_from(await installer.find(str(text)), ())

        return self.do(work)[0]

    def plugin(self, name="hello"):
        return load_plugin(self.home, entries_at(self.home, None)[name])

    def find(self, text):
        return self.do(lambda caller: marketplaces.find_offer(text, caller))


class Market(Person):
    """`root / name` is the published folder, and `author` the key that signs its plugins."""

    def __init__(self, root, name="acme"):
        super().__init__(root / "home")
        self.root, self.folder, self.author = root, root / name, keys.generate()
        self.operate(lambda it: it.init(None, 30))

    def operate(self, work):
        return self.do(lambda caller: work(Operator.of(self.folder, None, caller)))

    def pack(self, name="hello", version="1.0.0", key=None, **more):
        source = write_plugin(self.root, name, version=version, **more)
        archive = self.root / f"{name}-{version}.oooplugin"
        pack(source, archive, with_key(key or self.author))
        return archive

    def publish(self, name="hello", version="1.0.0", known_as=None, new_publisher=False, **more):
        archive = self.pack(name, version, **more)
        return self.operate(lambda it: it.publish(archive, known_as, new_publisher=new_publisher))

    def revoke(self, what, reason="It leaks tokens.", whole=False):
        return self.operate(lambda it: it.revoke(what, reason, whole=whole))

    @property
    def fingerprint(self):
        return fingerprint(sites.read_site(self.folder).root)


def signer_of(key):
    return Signer(key=keys.public_key(key))


def maintained_by(*maintainers):
    """The `files` of a plugin that lists these keys."""
    listed = [signer_of(each).to_json() for each in maintainers]
    return {MAINTAINERS_FILE: json.dumps({"format": FORMAT, "maintainers": listed})}


def own_key(market, kind="index"):
    public = role_key(sites.read_site(market.folder).root, "root" if kind == "root" else "targets")
    return Keyring.beside(market.folder, market.home, None).require(kind, public)


def sign(market, edit=lambda index: index, key=None):
    """What a thief of the index key, or a stranger with `key`, can put on the server."""
    site = sites.read_site(market.folder)
    sites.write_state(replace(site, index=edit(site.index)), [key or own_key(market)])
