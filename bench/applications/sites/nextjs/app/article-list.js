import Link from "next/link";

export default function ArticleList({ links }) {
  return (
    <ul>
      {links.map(({ slug, title }) => (
        <li key={slug}><Link href={`/articles/${slug}`}>{title}</Link></li>
      ))}
    </ul>
  );
}
