import content from "../content.json";
import ArticleList from "./article-list";

export default function Home() {
  return <><h1>Garden</h1><ArticleList links={content.featured} /></>;
}
