// An uncompressed zip: photos don't compress, and the files need not be copied.

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});
const [VERSION, UTF8_NAMES, FIRST_DAY] = [20, 0x800, 0x21];

function crc32(bytes) {
  let crc = ~0;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return ~crc >>> 0;
}

const short = (value) => [value & 0xff, (value >>> 8) & 0xff];
const long = (value) => [...short(value), ...short(value >>> 16)];
const bytes = (...parts) => Uint8Array.from(parts.flat());

/** From [path, blob] pairs. */
export async function zip(entries) {
  const [contents, directory] = [[], []];
  let offset = 0;
  for (const [path, blob] of entries) {
    const name = [...new TextEncoder().encode(path)];
    const crc = crc32(new Uint8Array(await blob.arrayBuffer()));
    const facts = [[VERSION, UTF8_NAMES, 0, 0, FIRST_DAY].map(short), [crc, blob.size, blob.size].map(long), [name.length, 0].map(short)].flat(2);
    const header = bytes(long(0x04034b50), facts, name);
    contents.push(header, blob);
    directory.push(bytes(long(0x02014b50), short(VERSION), facts, Array(10).fill(0), long(offset), name));
    offset += header.length + blob.size;
  }
  const listing = new Blob(directory);
  if (offset + listing.size >= 2 ** 32 || entries.length >= 2 ** 16) {
    throw new Error("That is too much to pack in a page; zip the folder yourself, and drop the zip here.");
  }
  const end = bytes(long(0x06054b50), long(0), short(entries.length), short(entries.length), long(listing.size), long(offset), short(0));
  return new File([...contents, listing, end], "dataset.zip");
}
