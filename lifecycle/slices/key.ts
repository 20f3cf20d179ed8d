import { importKey, removeKey } from "../../google/os-login";
import { generateKeyPair, type KeyPair } from "../../remote/keys";
import { changed, connect, storable, type GoogleProps, type Provider } from "../common/provider";

/** Both are given for a key that is to go in an account's OS Login profile. */
export interface KeyInputs {
  readonly google?: GoogleProps;
  readonly account?: string;
}

type KeyProps = KeyInputs & KeyPair & { readonly user?: string };

export const keyProvider: Provider<KeyProps> = {
  async diff(_id, olds, news) {
    const replaces = changed(olds, news, ["account"]);
    return { changes: replaces.length > 0, replaces };
  },
  async create({ google, account }) {
    const pair = generateKeyPair();
    if (!google || !account) return { id: "key", outs: pair };
    const user = await importKey(connect(google), account, pair.publicKey);
    return { id: account, outs: { ...pair, google: storable(google), account, user } };
  },
  async delete(_id, { google, account, publicKey }) {
    if (google && account) await removeKey(connect(google), account, publicKey);
  },
};
