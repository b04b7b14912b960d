import contextlib

from support.forge import Forge
from support.nix_channel import update, write_channel
from support.registry import serve_registry
from support.site import STRANGER


async def test_an_invented_name_in_a_review_is_marked(genie, site, public):
    with contextlib.closing(Forge(site.folder / "forge")) as forge:
        site.configure(net={"allow": [forge.address]})
        serve_registry(site, forge)
        await update(site, write_channel(site.folder / "channel"))
    await genie.ask(sender=STRANGER)
    await genie.submit("!deeper", sender=STRANGER)
    await public.package()
    await public.reply("Set `services.sshd.enabel = true;`.")
    review = (await genie.posts())[-1]
    assert review.kind == "expert_review"
    assert "`services.sshd.enabel` does not exist" in review.summary
